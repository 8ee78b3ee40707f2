/* Preloaded into slurmctld and its clients, so that their time is whatever a shared file says.
 *
 * The controller's two timers are let go separately: the priority thread waits for minutes, and the
 * backfill thread for seconds. Its main loop counts its naps, which shows when it has been round. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { MAIN_LOOP_NAP_US = 100000, LONGEST_SHORT_WAIT = 45, POLL_NS = 6000000, SECOND_NS = 1000000000 };

/* real_slurm.py has the same layout. */
typedef struct {
    volatile int64_t now, long_waits_until, short_waits_until, naps;
} Dial;

static Dial *dial(void) {
    static Dial *mapped;
    if (!mapped) {
        int file = open(getenv("STEPPED_CLOCK"), O_RDWR);
        mapped = mmap(NULL, sizeof(Dial), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        close(file);
    }
    return mapped;
}

time_t time(time_t *result) {
    time_t now = dial()->now;
    return result ? (*result = now) : now;
}

/* The scheduler refuses to run twice in one microsecond, so those creep on within a second. */
int gettimeofday(struct timeval *restrict result, void *restrict zone) {
    static int64_t second, calls;
    if (second != dial()->now) second = dial()->now, calls = 0;
    int64_t call = __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
    *result = (struct timeval){second, call < 990000 ? call : 990000};
    return 0;
}

int usleep(useconds_t length) {
    dial()->naps += length == MAIN_LOOP_NAP_US;
    int64_t nanoseconds = length < MAIN_LOOP_NAP_US ? 100 * (int64_t)length : 700000;
    return nanosleep(&(struct timespec){0, nanoseconds}, NULL);
}

int pthread_cond_timedwait(pthread_cond_t *restrict condition, pthread_mutex_t *restrict lock,
                           const struct timespec *restrict deadline) {
    static __typeof__(pthread_cond_timedwait) *original;
    if (!original) original = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
    int is_long = deadline->tv_sec > dial()->now + LONGEST_SHORT_WAIT, outcome;
    do {
        struct timespec poll;
        clock_gettime(CLOCK_REALTIME, &poll);
        poll.tv_sec += (poll.tv_nsec + POLL_NS) / SECOND_NS;
        poll.tv_nsec = (poll.tv_nsec + POLL_NS) % SECOND_NS;
        outcome = original(condition, lock, &poll);
    } while (outcome == ETIMEDOUT &&
             deadline->tv_sec > (is_long ? dial()->long_waits_until : dial()->short_waits_until));
    return outcome;
}
