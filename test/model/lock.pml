/* The biased lock (src/progress/lock.h) and its hand-over to the progress thread (background.h),
 * with stores that are delayed.
 *
 * A thread's stores to its `inside`, which is `holds` in C, wait in its buffer until its own atomic
 * operation or system call, another's membarrier, or chance. Two holders at once fail an assertion,
 * and a lost wake-up shows as an invalid end state. Any holder of the mutex may take the bias. Each
 * call of the program's leaves work pending, and all of it must get a turn in the end.
 *
 * -DNO_MEMBARRIER, -DNO_SECOND_LOOK and -DBIAS_KEPT each break the protocol, to show that the model
 * can tell. */

#define THREADS 2
#define TURNS 3
#define NONE THREADS

byte bias = NONE, holders;
bool timer = true, on_return, pending;
bool mutex, inside[THREADS], asleep[THREADS];
chan delayed[THREADS] = [2 * TURNS] of {bool};

inline commit_all(thread) {
    do
    :: nempty(delayed[thread]) -> delayed[thread] ? inside[thread]
    :: empty(delayed[thread]) -> break
    od
}

inline leave_bias() {
    delayed[_pid] ! false;
    if
    :: bias != _pid -> atomic { commit_all(_pid); asleep[_pid] = false }
    :: else
    fi
}

inline hold() {
    holders++;
    assert(holders == 1);
    pending = _pid < THREADS;
    holders--
}

inline revoke_bias() {
    bias = NONE;
#ifndef NO_MEMBARRIER
    atomic { commit_all(other) }
#endif
}

inline by_mutex() {
    atomic { !mutex -> commit_all(_pid); mutex = true };
    other = bias;
    if
    :: other != NONE ->
        revoke_bias();
        do
        :: atomic { inside[other] -> asleep[other] = true }; !asleep[other]
        :: !inside[other] -> break
        od
    :: else
    fi;
    if
    :: on_return -> on_return = false; timer = true
    :: else
    fi;
    if
    :: atomic { inside[_pid] = true; bias = _pid }; mutex = false; hold(); leave_bias()
    :: hold(); mutex = false
    fi
}

active [THREADS] proctype thread() {
    byte turn, other;
    for (turn : 1 .. TURNS) {
        if
        :: bias == _pid ->
            delayed[_pid] ! true;
            if
#ifdef NO_SECOND_LOOK
            :: hold(); leave_bias()
#else
            :: bias == _pid -> hold(); leave_bias()
            :: else -> leave_bias(); by_mutex()
#endif
            fi
        :: else -> by_mutex()
        fi
    }
}

active proctype progress() {
    byte other;
end:
    do
    :: atomic { timer && !mutex -> timer = false; mutex = true };
        other = bias;
        if
        :: other != NONE -> revoke_bias()
        :: else
        fi;
        if
        :: other != NONE && inside[other] -> bias = other; mutex = false; timer = true
        :: else ->
            hold();
            on_return = true;
#ifdef BIAS_KEPT
            bias = other;
#endif
            mutex = false
        fi
    :: timeout -> assert(!pending); break
    od
}

active proctype memory() {
end:
    do
    :: delayed[0] ? inside[0]
    :: delayed[1] ? inside[1]
    od
}
