#include "base/cores.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cpu_quota.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/plain_locale.h"

/* A network's jobs follow each other faster than a thread wakes, so it waits this long awake. */
#define HELPER_LINGER_SECONDS 1e-4
#define CALLER_LINGER_SECONDS 4e-4
/* A thread that last needed its core for less than this is done before it could move. */
#define BRIEF_SECONDS 5e-5

/* In memory that the processes of a host share. */
typedef struct {
    sem_t idle;
    atomic_int waiting;                /* threads, for a core */
    atomic_short holders[CPU_SETSIZE]; /* of cores, by the processor on which each took its own */
} Budget;

typedef struct {
    void (*work)(void *context, size_t chunk);
    void *context;
    size_t chunks;
    atomic_size_t taken, from_back;
    size_t from_front;
    sem_t helped; /* posted by each helper, as the last that it does with the job */
} Job;

/* A helper's job is NULL while it sleeps, and this while it keeps its core for the next. */
static const Job no_job_yet;
#define LINGERING ((Job *)&no_job_yet)

typedef struct Helper {
    Cores *cores;
    pthread_t thread;
    sem_t called;
    _Atomic(Job *) job;
    struct Helper *next;
} Helper;

typedef struct Scratch {
    struct Scratch *next_spare;
    size_t bytes;
    _Alignas(MEMORY_ALIGNMENT) char data[];
} Scratch;

struct Cores {
    int descriptor;
    Budget *budget;
    _Atomic(Helper *) helpers;
    pthread_mutex_t lock; /* to change either list */
    Scratch *spare;
};

/* What this thread holds. Keeping it here lets kernels and readers know nothing of the runtime. */
static _Thread_local struct {
    Cores *cores;
    Scratch *scratch;
    int processor;
    double since;
    bool brief; /* the last time */
} held;

int cores_available(void)
{
    cpu_set_t allowed;
    int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    /* A thread that reads thousands of small files asks for each. */
    static _Thread_local double quota;
    if (quota == 0)
        quota = cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return (int)fmin(count, ceil(quota));
}

Cores *cores_join(int descriptor, LoomError *error)
{
    Cores *cores = calloc(1, sizeof *cores);
    Budget *budget =
        cores ? mmap(NULL, sizeof *budget, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
              : MAP_FAILED;
    if (budget == MAP_FAILED) {
        fail_errno(error, "cannot share the budget of cores");
        free(cores);
        close(descriptor);
        return NULL;
    }
    *cores = (Cores){.descriptor = descriptor, .budget = budget, .lock = PTHREAD_MUTEX_INITIALIZER};
    return cores;
}

Cores *cores_new(int count, LoomError *error)
{
    int descriptor = memfd_create("evloom-cores", MFD_CLOEXEC);
    if (descriptor < 0 || ftruncate(descriptor, sizeof(Budget)) != 0) {
        fail_errno(error, "cannot make the budget of cores");
        if (descriptor >= 0)
            close(descriptor);
        return NULL;
    }
    Cores *cores = cores_join(descriptor, error);
    if (cores)
        sem_init(&cores->budget->idle, 1, (unsigned)count);
    return cores;
}

Cores *cores_new_private(LoomError *error)
{
    Cores *cores = calloc(1, sizeof *cores + sizeof(Budget));
    if (!cores) {
        fail_errno(error, "cannot start");
        return NULL;
    }
    *cores = (Cores){
        .descriptor = -1, .budget = (Budget *)(cores + 1), .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&cores->budget->idle, 0, 1);
    return cores;
}

int cores_descriptor(const Cores *cores)
{
    return cores->descriptor;
}

void cores_free(Cores *cores)
{
    if (!cores)
        return;
    while (cores->helpers) {
        Helper *helper = cores->helpers;
        cores->helpers = helper->next;
        sem_post(&helper->called); /* without a job */
        pthread_join(helper->thread, NULL);
        free(helper);
    }
    while (cores->spare) {
        Scratch *scratch = cores->spare;
        cores->spare = scratch->next_spare;
        free(scratch);
    }
    if (cores->descriptor >= 0) {
        munmap(cores->budget, sizeof(Budget));
        close(cores->descriptor);
    }
    free(cores);
}

static void move_to(int processor, const cpu_set_t *allowed)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    sched_setaffinity(0, sizeof only, &only);
    sched_setaffinity(0, sizeof *allowed, allowed);
}

/*
 * A thread is woken while the one that gives it a core still runs, so the kernel often puts it
 * beside another holder and leaves the freed processor idle for milliseconds. Then it moves there.
 */
static void hold(Cores *cores)
{
    atomic_short *holders = cores->budget->holders;
    held.cores = cores;
    held.since = clock_seconds();
    held.processor = (int)((unsigned)sched_getcpu() % CPU_SETSIZE);
    cpu_set_t allowed;
    if (holders[held.processor]++ == 0 || held.brief ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    for (int processor = 0; processor < CPU_SETSIZE; processor++) {
        short none = 0;
        if (CPU_ISSET(processor, &allowed) &&
            atomic_compare_exchange_strong(&holders[processor], &none, 1)) {
            holders[held.processor]--;
            held.processor = processor;
            move_to(processor, &allowed);
            held.since = clock_seconds();
            return;
        }
    }
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

void cores_take(Cores *cores)
{
    if (sem_trywait(&cores->budget->idle) != 0) {
        cores->budget->waiting++;
        wait_for(&cores->budget->idle);
        cores->budget->waiting--;
    }
    hold(cores);
}

void cores_give(Cores *cores)
{
    if (held.scratch) {
        pthread_mutex_lock(&cores->lock);
        held.scratch->next_spare = cores->spare;
        cores->spare = held.scratch;
        pthread_mutex_unlock(&cores->lock);
    }
    held.brief = clock_seconds() - held.since < BRIEF_SECONDS;
    held.scratch = NULL;
    held.cores = NULL;
    cores->budget->holders[held.processor]--;
    sem_post(&cores->budget->idle);
}

void cores_add(Cores *cores, int count)
{
    while (count-- > 0)
        sem_post(&cores->budget->idle);
}

Cores *cores_pause(void)
{
    Cores *cores = held.cores;
    if (cores)
        cores_give(cores);
    return cores;
}

void cores_resume(Cores *paused)
{
    int reason = errno;
    if (paused)
        cores_take(paused);
    errno = reason;
}

void *cores_scratch(size_t bytes)
{
    Cores *cores = held.cores;
    if (!cores)
        return NULL;
    if (!held.scratch) {
        pthread_mutex_lock(&cores->lock);
        held.scratch = cores->spare;
        if (held.scratch)
            cores->spare = held.scratch->next_spare;
        pthread_mutex_unlock(&cores->lock);
    }
    if (!held.scratch || held.scratch->bytes < bytes) {
        LoomError ignored;
        free(held.scratch);
        held.scratch = memory_new(sizeof(Scratch) + bytes, &ignored);
        if (!held.scratch)
            return NULL;
        held.scratch->bytes = bytes;
    }
    return held.scratch->data;
}

/*
 * The caller works from the front and helpers from the back, so that in a series of jobs on the
 * same data each core mostly meets what it wrote itself. Cores need not share any cache.
 */
static bool run_next_chunk(Job *job, bool helping)
{
    if (atomic_fetch_add(&job->taken, 1) >= job->chunks)
        return false;
    job->work(job->context, helping ? job->chunks - 1 - job->from_back++ : job->from_front++);
    return true;
}

/* The next job, if one comes soon and no other thread needs the core. */
static Job *linger(Helper *helper)
{
    Job *job = LINGERING;
    for (double end = clock_seconds() + HELPER_LINGER_SECONDS;
         job == LINGERING && !helper->cores->budget->waiting && clock_seconds() < end;)
        job = helper->job;
    return job == LINGERING && atomic_compare_exchange_strong(&helper->job, &job, NULL) ? NULL
                                                                                        : job;
}

static void *serve(void *argument)
{
    Helper *helper = argument;
    plain_locale_enter();
    for (wait_for(&helper->called); helper->job; wait_for(&helper->called)) {
        held.brief = false;
        hold(helper->cores); /* its caller took a core for it */
        for (Job *job = helper->job; job; job = linger(helper)) {
            while (run_next_chunk(job, true))
                continue;
            helper->job = LINGERING;
            sem_post(&job->helped);
        }
        cores_give(helper->cores);
    }
    return NULL;
}

/* Gives the job to a helper that is in that state, if there is one. */
static Helper *claim(Cores *cores, Job *state, Job *job)
{
    Helper *helper = cores->helpers;
    while (helper && !(helper->job == state &&
                       atomic_compare_exchange_strong(&helper->job, &(Job *){state}, job)))
        helper = helper->next;
    return helper;
}

/* NULL if the system has no more threads; the work is then not split. */
static Helper *new_helper(Cores *cores, Job *job)
{
    Helper *helper = malloc(sizeof *helper);
    if (!helper)
        return NULL;
    *helper = (Helper){.cores = cores, .job = job};
    sem_init(&helper->called, 0, 0);
    if (pthread_create(&helper->thread, NULL, serve, helper) != 0) {
        free(helper);
        return NULL;
    }
    pthread_mutex_lock(&cores->lock);
    helper->next = cores->helpers;
    cores->helpers = helper;
    pthread_mutex_unlock(&cores->lock);
    return helper;
}

static bool recruit(Cores *cores, Job *job)
{
    if (cores->budget->waiting)
        return false;
    if (claim(cores, LINGERING, job))
        return true;
    if (sem_trywait(&cores->budget->idle) != 0)
        return false;
    Helper *helper = claim(cores, NULL, job);
    if (!helper)
        helper = new_helper(cores, job);
    sem_post(helper ? &helper->called : &cores->budget->idle);
    return helper;
}

static void await_helper(Job *job)
{
    for (double end = clock_seconds() + CALLER_LINGER_SECONDS; clock_seconds() < end;)
        if (sem_trywait(&job->helped) == 0)
            return;
    wait_for(&job->helped);
}

void cores_split(size_t chunks, void (*work)(void *context, size_t chunk), void *context)
{
    Cores *cores = held.cores;
    Job job = {.work = work, .context = context, .chunks = chunks};
    sem_init(&job.helped, 0, 0);
    size_t recruited = 0;
    do {
        while (cores && atomic_load(&job.taken) + recruited + 1 < chunks && recruit(cores, &job))
            recruited++;
    } while (run_next_chunk(&job, false));
    while (recruited--)
        await_helper(&job);
    sem_destroy(&job.helped);
}

typedef struct {
    void (*work)(void *context, size_t chunk, void *scratch);
    void *context;
    size_t bytes;
    atomic_bool failed;
} ScratchJob;

static void work_with_scratch(void *context, size_t chunk)
{
    ScratchJob *job = context;
    void *scratch = cores_scratch(job->bytes);
    if (scratch)
        job->work(job->context, chunk, scratch);
    else
        job->failed = true;
}

bool cores_split_with_scratch(size_t chunks, size_t bytes,
                              void (*work)(void *context, size_t chunk, void *scratch),
                              void *context, LoomError *error)
{
    ScratchJob job = {.work = work, .context = context, .bytes = bytes};
    cores_split(chunks, work_with_scratch, &job);
    return !job.failed || loom_fail(error, "out of memory: %zu bytes were needed", bytes);
}
