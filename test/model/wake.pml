/* The fastbox and its sleep and wake-up (src/transport/shm), with stores that are delayed.
 *
 * Each side's plain stores wait in its own buffer until a fence, its own atomic operation, the other
 * side's membarrier, or chance. A lost wake-up shows as an invalid end state, since sleepers here have
 * no time-out. The writer sleeps for room just as the reader sleeps for records.
 *
 * -DNO_MEMBARRIER and -DNO_SECOND_LOOK each break the protocol, to show that the model can tell. */

#define SLOTS 2
#define RECORDS 4
#define WRITER 0
#define READER 1

/* Memory, by cell: the slots' data, their stamps, then the count of records read. */
#define DATA(record) ((record) % SLOTS)
#define STAMP(record) (SLOTS + (record) % SLOTS)
#define READ_COUNT (2 * SLOTS)
byte memory[2 * SLOTS + 1];
chan delayed[2] = [2 * SLOTS + 2] of {byte, byte};

/* Indexed by the side that owns them. */
bool watching[2], announced[2], asleep[2], bell[2];

inline commit_one(side) {
    delayed[side] ? cell, value;
    memory[cell] = value;
    cell = 0; value = 0
}

inline commit_all(side) {
    atomic {
        do
        :: nempty(delayed[side]) -> commit_one(side)
        :: empty(delayed[side]) -> break
        od
    }
}

inline notify(me) {
    if
    :: watching[1 - me]
    :: else ->
        commit_all(me);
        announced[1 - me] = true;
        atomic { rang = asleep[1 - me]; asleep[1 - me] = false }
        if
        :: rang -> bell[1 - me] = true; rang = false
        :: else
        fi
    fi
}

inline stop_watching(me) {
    watching[me] = false;
#ifndef NO_MEMBARRIER
    commit_all(1 - me)
#endif
}

/* `polling` is whether the other's fastbox is in the list of those polled. */
inline await(me, condition) {
    do
    :: atomic { announced[me] -> announced[me] = false }; polling = true; watching[me] = true
    :: (polling || me == WRITER) && (condition) -> break
    :: polling && me == READER -> /* a sweep for silent neighbours */
        stop_watching(me);
        polling = (condition)
    :: true ->
        asleep[me] = true;
        stop_watching(me);
        if
#ifndef NO_SECOND_LOOK
        :: announced[me] || ((polling || me == WRITER) && (condition))
#else
        :: announced[me]
#endif
        :: else -> atomic { bell[me] -> bell[me] = false }
        fi;
        asleep[me] = false
    od
}

active proctype writer() {
    byte record, cell, value;
    bool rang, polling;
    for (record : 0 .. RECORDS - 1) {
        await(WRITER, record - memory[READ_COUNT] < SLOTS);
        delayed[WRITER] ! DATA(record), 10 + record;
        delayed[WRITER] ! STAMP(record), record + 1;
        notify(WRITER)
    }
}

active proctype reader() {
    byte record, cell, value;
    bool rang, polling;
    for (record : 0 .. RECORDS - 1) {
        await(READER, memory[STAMP(record)] == record + 1);
        assert(memory[DATA(record)] == 10 + record);
        delayed[READER] ! READ_COUNT, record + 1;
        notify(READER)
    }
}

active proctype hardware() {
    byte cell, value;
end:
    do
    :: atomic { nempty(delayed[WRITER]) -> commit_one(WRITER) }
    :: atomic { nempty(delayed[READER]) -> commit_one(READER) }
    od
}
