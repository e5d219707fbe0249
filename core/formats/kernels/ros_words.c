#include "formats/kernels/ros_words.h"

#include "formats/stored_number.h"

/* Vectors divide only numbers of 32 bits, so the base and the offset are divided apart. */
static void mono_times(uint64_t base_ns, const uint8_t *words, size_t count, int64_t *restrict t)
{
    int64_t base = (int64_t)(base_ns / 1000);
    uint32_t lead = (uint32_t)(base_ns % 1000) + 500;
    for (size_t i = 0; i < count; i++) {
        uint32_t offset = get_u32(words + 8 * i), whole = offset / 1000;
        uint32_t rest = offset - whole * 1000 + lead;
        t[i] = base + (whole + (rest >= 1000) + (rest >= 2000));
    }
}

static void mono_places(const uint8_t *words, size_t count, uint16_t *restrict x,
                        uint16_t *restrict y, uint8_t *restrict p)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t place = (uint32_t)(get_u64(words + 8 * i) >> 32);
        x[i] = (uint16_t)place;
        y[i] = place >> 16 & 0x7FFF;
        p[i] = (uint8_t)(place >> 31);
    }
}

static void mono(uint64_t base_ns, const uint8_t *words, size_t count, LoomEvents *events)
{
    size_t at = events->count;
    mono_times(base_ns, words, count, events->t + at);
    mono_places(words, count, events->x + at, events->y + at, events->p + at);
    events->count += count;
}

static size_t to_mono(int64_t base, uint32_t span_us, const LoomEvents *events, size_t first,
                      size_t most, uint64_t *restrict words)
{
    const int64_t *t = events->t + first;
    const uint16_t *x = events->x + first, *y = events->y + first;
    const uint8_t *p = events->p + first;
    uint64_t beyond = 0;
    for (size_t i = 0; i < most; i++) {
        uint64_t offset = (uint64_t)(t[i] - base);
        uint32_t place = (uint32_t)p[i] << 31 | (uint32_t)y[i] << 16 | x[i];
        beyond |= offset >= span_us;
        words[i] = (uint64_t)place << 32 | (uint32_t)((uint32_t)offset * 1000);
    }
    size_t count = beyond ? 0 : most;
    while (count < most && (uint64_t)(t[count] - base) < span_us)
        count++;
    return count;
}

const RosWordKernels KERNELS(ros_words) = {.mono = mono, .to_mono = to_mono};
