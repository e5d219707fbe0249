#include "formats/mapping.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"

enum {
    PAGES_AROUND_BYTES = 64 << 10
};

struct Mapping {
    _Atomic(uint8_t *) start; /* NULL while it is unused */
    atomic_size_t bytes;      /* 0 until it is ready */
    atomic_bool spoilt;
};

/* A signal's handler belongs to the process, and so must all that it reads. */
static Mapping mappings[256];
static struct sigaction earlier;
static atomic_bool allowed;

static bool fill_with_zeros(uintptr_t address)
{
    for (Mapping *mapping = mappings; mapping < mappings + COUNT_OF(mappings); mapping++) {
        uint8_t *start = mapping->start;
        size_t bytes = mapping->bytes;
        if (!start || start != mapping->start || address - (uintptr_t)start >= bytes)
            continue;
        mapping->spoilt = true;
        return mmap(start, bytes, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
               start;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *fault, void *context)
{
    if (fault->si_code == BUS_ADRERR && fill_with_zeros((uintptr_t)fault->si_addr))
        return;
    if (earlier.sa_flags & SA_SIGINFO) {
        earlier.sa_sigaction(number, fault, context);
        return;
    }
    sigaction(number, &earlier, NULL);
    raise(number);
}

void mapping_allow(void)
{
    if (atomic_exchange(&allowed, true))
        return;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              &earlier);
}

static Mapping *enrol(uint8_t *start, size_t bytes)
{
    for (Mapping *mapping = mappings; mapping < mappings + COUNT_OF(mappings); mapping++) {
        if (!atomic_compare_exchange_strong(&mapping->start, &(uint8_t *){NULL}, start))
            continue;
        mapping->spoilt = false;
        mapping->bytes = bytes;
        return mapping;
    }
    return NULL;
}

Mapping *mapping_new(int descriptor, int64_t offset, size_t bytes, const uint8_t **first)
{
    if (!allowed)
        return NULL;
    size_t before = (size_t)(offset % sysconf(_SC_PAGESIZE)), length = before + bytes;
    uint8_t *start = mmap(NULL, length, PROT_READ, MAP_SHARED, descriptor, offset - (off_t)before);
    if (start == MAP_FAILED)
        return NULL;
    Mapping *mapping = enrol(start, length);
    if (!mapping) {
        munmap(start, length);
        return NULL;
    }
    /* Prefetching works only in pages that are there, and a touch brings all those around it. */
    for (size_t at = 0; at < length; at += PAGES_AROUND_BYTES)
        (void)((const volatile uint8_t *)start)[at];
    *first = start + before;
    return mapping;
}

bool mapping_is_spoilt(const Mapping *mapping)
{
    return mapping->spoilt;
}

void mapping_free(Mapping *mapping)
{
    size_t bytes = atomic_exchange(&mapping->bytes, 0);
    munmap(atomic_exchange(&mapping->start, NULL), bytes);
}
