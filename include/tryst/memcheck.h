/* Valgrind does not see what another process, or a device, writes into this one. */
#ifndef TRYST_MEMCHECK_H
#define TRYST_MEMCHECK_H

#include <stddef.h>

#if __has_include(<valgrind/memcheck.h>)
#undef NVALGRIND /* which MPICH defines */
#include <valgrind/memcheck.h>
#endif

static inline void tryst_note_written_by_peer(const void *base, size_t size)
{
    (void) base, (void) size;
#ifdef VALGRIND_MAKE_MEM_DEFINED
    (void) VALGRIND_MAKE_MEM_DEFINED(base, size);
#endif
}

#endif
