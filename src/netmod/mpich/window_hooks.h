/* The calls on windows that Tryst takes over; MPI_Win_set_info and MPI_Win_get_info stay ch3's.
 * MPICH includes this after it has declared its own. */
#ifndef TRYST_WINDOW_HOOKS_H
#define TRYST_WINDOW_HOOKS_H

typeof(MPID_Win_create) tryst_Win_create;
typeof(MPID_Win_allocate) tryst_Win_allocate;
typeof(MPID_Win_allocate_shared) tryst_Win_allocate_shared;
typeof(MPID_Win_create_dynamic) tryst_Win_create_dynamic;
typeof(MPID_Win_free) tryst_Win_free;
typeof(MPID_Win_shared_query) tryst_Win_shared_query;
typeof(MPID_Win_attach) tryst_Win_attach;
typeof(MPID_Win_detach) tryst_Win_detach;
typeof(MPID_Put) tryst_Put;
typeof(MPID_Get) tryst_Get;
typeof(MPID_Accumulate) tryst_Accumulate;
typeof(MPID_Get_accumulate) tryst_Get_accumulate;
typeof(MPID_Fetch_and_op) tryst_Fetch_and_op;
typeof(MPID_Compare_and_swap) tryst_Compare_and_swap;
typeof(MPID_Rput) tryst_Rput;
typeof(MPID_Rget) tryst_Rget;
typeof(MPID_Raccumulate) tryst_Raccumulate;
typeof(MPID_Rget_accumulate) tryst_Rget_accumulate;
typeof(MPID_Win_fence) tryst_Win_fence;
typeof(MPID_Win_post) tryst_Win_post;
typeof(MPID_Win_start) tryst_Win_start;
typeof(MPID_Win_complete) tryst_Win_complete;
typeof(MPID_Win_wait) tryst_Win_wait;
typeof(MPID_Win_test) tryst_Win_test;
typeof(MPID_Win_lock) tryst_Win_lock;
typeof(MPID_Win_unlock) tryst_Win_unlock;
typeof(MPID_Win_lock_all) tryst_Win_lock_all;
typeof(MPID_Win_unlock_all) tryst_Win_unlock_all;
typeof(MPID_Win_flush) tryst_Win_flush;
typeof(MPID_Win_flush_all) tryst_Win_flush_all;
typeof(MPID_Win_flush_local) tryst_Win_flush_local;
typeof(MPID_Win_flush_local_all) tryst_Win_flush_local_all;
typeof(MPID_Win_sync) tryst_Win_sync;

/* Not in ch3's own files, which define the calls for the tcp netmod. */
#ifndef MPIDIMPL_H_INCLUDED
#define TRYST_WINDOW_CALL(name) (tryst_is_running() ? tryst_##name : MPID_##name)
#define MPID_Win_create(...) TRYST_WINDOW_CALL(Win_create)(__VA_ARGS__)
#define MPID_Win_allocate(...) TRYST_WINDOW_CALL(Win_allocate)(__VA_ARGS__)
#define MPID_Win_allocate_shared(...) TRYST_WINDOW_CALL(Win_allocate_shared)(__VA_ARGS__)
#define MPID_Win_create_dynamic(...) TRYST_WINDOW_CALL(Win_create_dynamic)(__VA_ARGS__)
#define MPID_Win_free(...) TRYST_WINDOW_CALL(Win_free)(__VA_ARGS__)
#define MPID_Win_shared_query(...) TRYST_WINDOW_CALL(Win_shared_query)(__VA_ARGS__)
#define MPID_Win_attach(...) TRYST_WINDOW_CALL(Win_attach)(__VA_ARGS__)
#define MPID_Win_detach(...) TRYST_WINDOW_CALL(Win_detach)(__VA_ARGS__)
#define MPID_Put(...) TRYST_WINDOW_CALL(Put)(__VA_ARGS__)
#define MPID_Get(...) TRYST_WINDOW_CALL(Get)(__VA_ARGS__)
#define MPID_Accumulate(...) TRYST_WINDOW_CALL(Accumulate)(__VA_ARGS__)
#define MPID_Get_accumulate(...) TRYST_WINDOW_CALL(Get_accumulate)(__VA_ARGS__)
#define MPID_Fetch_and_op(...) TRYST_WINDOW_CALL(Fetch_and_op)(__VA_ARGS__)
#define MPID_Compare_and_swap(...) TRYST_WINDOW_CALL(Compare_and_swap)(__VA_ARGS__)
#define MPID_Rput(...) TRYST_WINDOW_CALL(Rput)(__VA_ARGS__)
#define MPID_Rget(...) TRYST_WINDOW_CALL(Rget)(__VA_ARGS__)
#define MPID_Raccumulate(...) TRYST_WINDOW_CALL(Raccumulate)(__VA_ARGS__)
#define MPID_Rget_accumulate(...) TRYST_WINDOW_CALL(Rget_accumulate)(__VA_ARGS__)
#define MPID_Win_fence(...) TRYST_WINDOW_CALL(Win_fence)(__VA_ARGS__)
#define MPID_Win_post(...) TRYST_WINDOW_CALL(Win_post)(__VA_ARGS__)
#define MPID_Win_start(...) TRYST_WINDOW_CALL(Win_start)(__VA_ARGS__)
#define MPID_Win_complete(...) TRYST_WINDOW_CALL(Win_complete)(__VA_ARGS__)
#define MPID_Win_wait(...) TRYST_WINDOW_CALL(Win_wait)(__VA_ARGS__)
#define MPID_Win_test(...) TRYST_WINDOW_CALL(Win_test)(__VA_ARGS__)
#define MPID_Win_lock(...) TRYST_WINDOW_CALL(Win_lock)(__VA_ARGS__)
#define MPID_Win_unlock(...) TRYST_WINDOW_CALL(Win_unlock)(__VA_ARGS__)
#define MPID_Win_lock_all(...) TRYST_WINDOW_CALL(Win_lock_all)(__VA_ARGS__)
#define MPID_Win_unlock_all(...) TRYST_WINDOW_CALL(Win_unlock_all)(__VA_ARGS__)
#define MPID_Win_flush(...) TRYST_WINDOW_CALL(Win_flush)(__VA_ARGS__)
#define MPID_Win_flush_all(...) TRYST_WINDOW_CALL(Win_flush_all)(__VA_ARGS__)
#define MPID_Win_flush_local(...) TRYST_WINDOW_CALL(Win_flush_local)(__VA_ARGS__)
#define MPID_Win_flush_local_all(...) TRYST_WINDOW_CALL(Win_flush_local_all)(__VA_ARGS__)
#define MPID_Win_sync(...) TRYST_WINDOW_CALL(Win_sync)(__VA_ARGS__)
#endif

#endif
