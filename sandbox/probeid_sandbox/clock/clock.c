/* Shifts the wall clock, and no other. Timers and sleeps keep working.
   OFFSET_FILE holds the shift in nanoseconds, and then a step that each reading of the clock adds to it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define BILLION 1000000000LL
#define NEXT(name) \
    static __typeof__(name) *next; \
    if (!next) next = dlsym(RTLD_NEXT, #name)

static const volatile int64_t *offset;
static int64_t stepped;

__attribute__((constructor)) static void map_offset(void) {
    int fd = open(OFFSET_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    void *page = mmap(NULL, 2 * sizeof *offset, PROT_READ, MAP_SHARED, fd, 0);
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

int clock_gettime(clockid_t clock, struct timespec *time) {
    NEXT(clock_gettime);
    int result = next(clock, time);
    if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
        if (offset && offset[1]) __atomic_fetch_add(&stepped, offset[1], __ATOMIC_RELAXED);
        *time = shifted(*time, 1);
    }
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
    struct timespec real = deadline->tv_sec > BILLION ? shifted(*deadline, -1) : *deadline;
    return next(condition, mutex, &real);
}
