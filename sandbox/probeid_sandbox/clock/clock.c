/* Shifts the wall clock. Timers and sleeps keep working. OFFSET_FILE holds three numbers: the shift in
   nanoseconds, a step that each reading of the wall clock adds to it, and whether to shift the monotonic
   clock too, so that timers end early. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define BILLION 1000000000LL
#define SLICE 20000000LL /* Nanoseconds that a wait lasts before it looks at the offset again. */
#define NEXT(name) \
    static __typeof__(name) *next; \
    if (!next) next = dlsym(RTLD_NEXT, #name)

static const volatile int64_t *offset;
static int64_t stepped;

__attribute__((constructor)) static void map_offset(void) {
    int fd = open(OFFSET_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    void *page = mmap(NULL, 3 * sizeof *offset, PROT_READ, MAP_SHARED, fd, 0);
    if (page != MAP_FAILED) offset = page;
    close(fd);
}

static struct timespec shifted(struct timespec time, int direction) {
    int64_t shift = offset ? direction * (offset[0] + __atomic_load_n(&stepped, __ATOMIC_RELAXED)) : 0;
    time.tv_sec += shift / BILLION;
    time.tv_nsec += shift % BILLION;
    if (time.tv_nsec >= BILLION) time.tv_sec++, time.tv_nsec -= BILLION;
    if (time.tv_nsec < 0) time.tv_sec--, time.tv_nsec += BILLION;
    return time;
}

static int timers_follow(void) { return offset && offset[2]; }

static int is_wall(clockid_t clock) { return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE; }

static int is_shifted(clockid_t clock) {
    if (is_wall(clock)) return 1;
    return timers_follow() && (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_BOOTTIME);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    NEXT(clock_gettime);
    int result = next(clock, time);
    if (offset && offset[1] && is_wall(clock)) __atomic_fetch_add(&stepped, offset[1], __ATOMIC_RELAXED);
    if (result == 0 && is_shifted(clock)) *time = shifted(*time, 1);
    return result;
}

int gettimeofday(struct timeval *time, void *zone) {
    struct timespec now;
    (void)zone;
    clock_gettime(CLOCK_REALTIME, &now);
    if (time) *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

time_t time(time_t *out) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (out) *out = now.tv_sec;
    return now.tv_sec;
}

/* A deadline computed from the shifted clock is shifted back before the kernel waits for it. */

int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
    NEXT(sem_timedwait);
    struct timespec real = shifted(*deadline, -1);
    return next(semaphore, &real);
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    NEXT(pthread_cond_timedwait);
    /* The condition's clock cannot be asked for, but no monotonic clock has run for thirty years. */
    struct timespec real = deadline->tv_sec > BILLION || timers_follow() ? shifted(*deadline, -1) : *deadline;
    return next(condition, mutex, &real);
}

/* Sets `until` to the real end of the next slice of a wait, and says whether that is the last one. */
static int next_slice(clockid_t clock, const struct timespec *deadline, struct timespec *until) {
    struct timespec now;
    clock_gettime(clock, &now);
    int is_last = (deadline->tv_sec - now.tv_sec) * 1e9 + (deadline->tv_nsec - now.tv_nsec) <= SLICE;
    now.tv_nsec += SLICE;
    *until = shifted(is_last ? *deadline : now, -1);
    return is_last;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *deadline, struct timespec *left) {
    NEXT(clock_nanosleep);
    if (!timers_follow() || !is_shifted(clock) || !(flags & TIMER_ABSTIME)) return next(clock, flags, deadline, left);
    for (struct timespec until;;) {
        int is_last = next_slice(clock, deadline, &until), result = next(clock, flags, &until, left);
        if (result || is_last) return until.tv_sec < 0 ? 0 : result;
    }
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline) {
    NEXT(sem_clockwait);
    if (!timers_follow()) return next(semaphore, clock, deadline);
    for (struct timespec until;;) {
        int is_last = next_slice(clock, deadline, &until), result = next(semaphore, clock, &until);
        if (!result || errno != ETIMEDOUT || is_last) return result;
    }
}
