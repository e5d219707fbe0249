/* Marks events by chance. An event is marked if 32 of its random bits reach the threshold. */
#ifndef AUGMENT_KERNELS_DRAWS_H
#define AUGMENT_KERNELS_DRAWS_H

#include <evloom/kernels.h>
#include <evloom/node.h>

typedef struct {
    /* The bits depend on the key and the event's number, which counts from `first`. */
    void (*by_event)(uint64_t key, uint64_t first, size_t count, uint64_t threshold, bool *marks);
    /* They depend on the key and the event's pixel. */
    void (*by_pixel)(uint64_t key, const LoomEvents *events, uint64_t threshold, bool *marks);
} DrawKernels;

DECLARE_KERNELS(DrawKernels, draws);

#endif
