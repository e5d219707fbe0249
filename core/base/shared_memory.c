#include "base/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

/* Segment s holds the places from 2^s up to 2^(s + 1), and is mapped when first needed. */
enum {
    FIRST_SEGMENT = 20,
    SEGMENTS = 44,
};

struct SharedMemory {
    int descriptor;
    _Atomic(char *) segments[SEGMENTS];
    char *adopted;
    size_t adopted_bytes;
};

static uint64_t start_of(int segment)
{
    return UINT64_C(1) << segment;
}

static int segment_of(uint64_t place)
{
    return 63 - __builtin_clzll(place | 1);
}

SharedMemory *shared_memory_new(int descriptor, LoomError *error)
{
    SharedMemory *memory = memory_new(sizeof *memory, error);
    if (memory)
        *memory = (SharedMemory){.descriptor = descriptor};
    return memory;
}

SharedMemory *shared_memory_adopt(int descriptor, LoomError *error)
{
    struct stat status;
    int seals = fcntl(descriptor, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(descriptor, &status) != 0) {
        loom_fail(error, "descriptor %d is not a memfd that is sealed against shrinking",
                  descriptor);
        return NULL;
    }
    SharedMemory *memory = shared_memory_new(descriptor, error);
    if (!memory)
        return NULL;
    memory->adopted_bytes = (size_t)status.st_size;
    memory->adopted =
        mmap(NULL, memory->adopted_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory->adopted != MAP_FAILED)
        return memory;
    fail_errno(error, "cannot map the shared memory");
    free(memory);
    return NULL;
}

char *shared_memory_part(const SharedMemory *memory, size_t index, size_t parts, size_t bytes)
{
    size_t part_bytes = memory->adopted_bytes / parts;
    return bytes <= part_bytes ? memory->adopted + index * part_bytes : NULL;
}

void shared_memory_free(SharedMemory *memory)
{
    if (memory && memory->adopted)
        munmap(memory->adopted, memory->adopted_bytes);
    for (int segment = 0; memory && segment < SEGMENTS; segment++)
        if (memory->segments[segment])
            munmap(memory->segments[segment], start_of(segment));
    free(memory);
}

static char *map_segment(SharedMemory *memory, int segment)
{
    char *mapped = memory->segments[segment];
    if (mapped)
        return mapped;
    /* Unlike ftruncate(), this cannot shorten a file that another process has just grown. */
    size_t bytes = start_of(segment);
    while (fallocate(memory->descriptor, 0, (off_t)(2 * bytes - 1), 1) != 0)
        if (errno != EINTR) /* Ctrl-Z can cause that, though the thread blocks all signals */
            return NULL;
    char *fresh =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory->descriptor, (off_t)bytes);
    if (fresh == MAP_FAILED)
        return NULL;
    if (atomic_compare_exchange_strong(&memory->segments[segment], &mapped, fresh))
        return fresh;
    munmap(fresh, bytes);
    return mapped;
}

uint64_t shared_memory_reserve(SharedMemory *memory, size_t bytes)
{
    /* The first segment begins with the end of what has been reserved. */
    _Atomic uint64_t *shared_end = (void *)map_segment(memory, FIRST_SEGMENT);
    if (!shared_end || bytes > start_of(SEGMENTS - 1))
        return 0;
    bytes = ROUND_UP(MAX(bytes, 1), MEMORY_ALIGNMENT);
    uint64_t end = *shared_end;
    uint64_t place;
    do {
        place = MAX(end, start_of(FIRST_SEGMENT) + MEMORY_ALIGNMENT);
        while (segment_of(place) != segment_of(place + bytes - 1))
            place = start_of(segment_of(place) + 1);
        if (segment_of(place) >= SEGMENTS || !map_segment(memory, segment_of(place)))
            return 0;
    } while (!atomic_compare_exchange_weak(shared_end, &end, place + bytes));
    return place;
}

void *shared_memory_at(SharedMemory *memory, uint64_t place, LoomError *error)
{
    int segment = segment_of(place);
    char *mapped = map_segment(memory, segment);
    if (!mapped)
        fail_errno(error, "cannot map shared memory");
    return mapped ? mapped + (place - start_of(segment)) : NULL;
}
