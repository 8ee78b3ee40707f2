/* Runs one loop over many rows on several threads. Nothing here touches Python.
 *
 * Starting a thread takes a third as long as a loop over a million amounts, and such loops come in
 * quick succession. So a helper looks for another loop for a moment before it ends. No caller ever
 * waits for a helper that hasn't begun a part, so one that a fork has left behind can't hang it. */
#ifndef RESALG_PARALLEL_H
#define RESALG_PARALLEL_H

#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum {
    NO_FAULT = -1,
    LINGER_NS = 500000,
    MAX_THREADS = 32 /* these loops wait for memory, and more threads bring no more of that */
};

/* Does the rows from `start` up to `stop`. Returns the first that it can't do, or NO_FAULT. */
typedef ptrdiff_t (*PartFunction)(void *job, ptrdiff_t start, ptrdiff_t stop);

typedef struct {
    PartFunction function;
    void *job;
    ptrdiff_t size, part;
    ptrdiff_t next;  /* atomic, like `fault` */
    ptrdiff_t fault; /* the lowest so far, or `size` */
} Parts;

/* All atomic. One caller at a time has the helpers, and any other does its loop alone. */
static struct {
    int is_taken;
    Parts *open; /* the loop that helpers may join, or NULL; it is on its caller's stack */
    int inside;  /* the helpers that may be using that */
    int alive;
    unsigned opened; /* counts the loops */
} crew;

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_SEQ_CST)
#define ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_SEQ_CST)

/* Parts are handed out in order, so all those before a fault are finished. */
static void take_parts(Parts *parts) {
    ptrdiff_t start, lowest;
    while ((start = ADD(parts->next, parts->part)) < (lowest = LOAD(parts->fault))) {
        ptrdiff_t stop = parts->size - start < parts->part ? parts->size : start + parts->part;
        ptrdiff_t fault = parts->function(parts->job, start, stop);
        while (fault != NO_FAULT && fault < lowest &&
               !__atomic_compare_exchange_n(&parts->fault, &lowest, fault, 0, __ATOMIC_SEQ_CST,
                                            __ATOMIC_SEQ_CST)) {
        }
    }
}

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *help(void *unused) {
    unsigned joined = LOAD(crew.opened) - 1;
    for (int64_t idle_since = now_ns(); now_ns() - idle_since < LINGER_NS; sched_yield()) {
        if (joined == LOAD(crew.opened)) continue;
        joined = LOAD(crew.opened);
        ADD(crew.inside, 1);
        Parts *parts = LOAD(crew.open);
        if (parts) take_parts(parts);
        ADD(crew.inside, -1);
        idle_since = now_ns();
    }
    ADD(crew.alive, -1);
    return unused;
}

static void forget_the_crew(void) {
    crew.is_taken = crew.inside = crew.alive = 0;
    crew.open = NULL;
}

static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, forget_the_crew); }

/* Returns the lowest fault, or NO_FAULT. A thread that can't be started is just done without. */
static ptrdiff_t run_in_parts(PartFunction function, void *job, ptrdiff_t size, ptrdiff_t part,
                              ptrdiff_t threads) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Parts parts = {function, job, size, part, 0, size};
    int has_help = threads > 1 && size > part && pthread_once(&once, prepare_for_forks) == 0 &&
                   !__atomic_exchange_n(&crew.is_taken, 1, __ATOMIC_SEQ_CST);
    if (has_help) {
        STORE(crew.open, &parts);
        ADD(crew.opened, 1);
        for (int n = LOAD(crew.alive) + 1; n < threads && n < MAX_THREADS && n * part < size; n++) {
            pthread_t helper;
            ADD(crew.alive, 1);
            if (pthread_create(&helper, NULL, help, NULL) == 0) pthread_detach(helper);
            else ADD(crew.alive, -1);
        }
    }
    take_parts(&parts);
    if (has_help) {
        STORE(crew.open, NULL);
        while (LOAD(crew.inside)) sched_yield();
        STORE(crew.is_taken, 0);
    }
    return parts.fault < size ? parts.fault : NO_FAULT;
}

#undef LOAD
#undef STORE
#undef ADD

#endif
