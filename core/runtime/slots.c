#include "runtime/slots.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"

bool slots_open(Slots *slots, int descriptor, LoomError *error)
{
    struct stat status;
    int seals = fcntl(descriptor, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(descriptor, &status) != 0)
        return loom_fail(error, "descriptor %d is not a memfd that is sealed against shrinking",
                         descriptor);
    size_t slot_bytes = (size_t)status.st_size / SLOT_COUNT;
    void *memory =
        mmap(NULL, SLOT_COUNT * slot_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED)
        return fail_errno(error, "cannot map the shared memory");
    *slots = (Slots){memory, slot_bytes};
    return true;
}

char *slots_find(const Slots *slots, uint64_t sequence, size_t bytes)
{
    return slots->memory && bytes <= slots->slot_bytes
               ? slots->memory + sequence % SLOT_COUNT * slots->slot_bytes
               : NULL;
}

void slots_close(Slots *slots)
{
    if (slots->memory)
        munmap(slots->memory, SLOT_COUNT * slots->slot_bytes);
    *slots = (Slots){0};
}
