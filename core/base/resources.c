#include "base/resources.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    TRIAL_STACK_BYTES = 1 << 20, /* a sanitizer needs so much */
    SPARE_ADDRESS_BYTES = 32 << 20,
};

static bool check_descriptors(int wanted, LoomError *error)
{
    int limit = getdtablesize(), missing = wanted;
    for (int number = limit - 1; number >= 0 && missing; number--)
        missing -= fcntl(number, F_GETFD) < 0;
    return !missing || loom_fail(error,
                                 "too few files may be open: `ulimit -n` is %d, and the run needs "
                                 "at least %d",
                                 limit, limit + missing);
}

static bool check_addresses(LoomError *error)
{
    void *spare = mmap(NULL, SPARE_ADDRESS_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return spare == MAP_FAILED
               ? loom_fail(error, "out of memory: `ulimit -v` leaves no room for threads")
               : munmap(spare, SPARE_ADDRESS_BYTES) == 0;
}

static void *pass(void *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    return NULL;
}

/* No count that a process can read says how many more it may start, so it tries. */
static bool check_threads(int wanted, LoomError *error)
{
    pthread_t *threads = memory_new((size_t)wanted * sizeof *threads, error);
    if (!threads)
        return false;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, TRIAL_STACK_BYTES);
    pthread_attr_setsigmask_np(&small, &all);
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int started = 0;
    while (started < wanted && pthread_create(&threads[started], &small, pass, &lock) == 0)
        started++;
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    pthread_attr_destroy(&small);
    free(threads);
    return started == wanted ||
           loom_fail(error,
                     "too few threads may start: the run needs %d more, and `ulimit -u` or the "
                     "container's limit allows %d",
                     wanted, started);
}

bool resources_check(int descriptors, int threads, LoomError *error)
{
    return check_descriptors(descriptors, error) && check_addresses(error) &&
           check_threads(threads, error);
}
