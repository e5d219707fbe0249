#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/cores.h"
#include "support/suite.h"

enum {
    CHUNKS = 40,
    THREADS = 6,
    BUDGET = 3
};

typedef struct {
    Cores *cores;
    atomic_int visits[CHUNKS];
    atomic_int busy, most_busy;
} Tally;

static void visit(void *context, size_t chunk)
{
    Tally *tally = context;
    int busy = ++tally->busy;
    int most = tally->most_busy;
    while (busy > most && !atomic_compare_exchange_weak(&tally->most_busy, &most, busy))
        continue;
    usleep(1000);
    tally->visits[chunk]++;
    tally->busy--;
}

static void *split_once(void *context)
{
    Tally *tally = context;
    cores_take(tally->cores);
    cores_split(CHUNKS, visit, tally);
    cores_give(tally->cores);
    return NULL;
}

static int most_busy_with(int thread_count)
{
    LoomError error;
    Tally tally = {0};
    MUST(tally.cores = cores_new(BUDGET, &error));
    pthread_t threads[THREADS];
    for (int i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, split_once, &tally);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    cores_free(tally.cores);
    for (int chunk = 0; chunk < CHUNKS; chunk++)
        CU_ASSERT_EQUAL(tally.visits[chunk], thread_count);
    return tally.most_busy;
}

TEST(a_lone_thread_borrows_idle_cores)
{
    int most = most_busy_with(1);
    CU_ASSERT(most > 1 && most <= BUDGET);
}

TEST(many_threads_stay_within_the_budget)
{
    CU_ASSERT(most_busy_with(THREADS) <= BUDGET);
}
