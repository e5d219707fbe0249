#include "base/isa.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>

static Isa isa_of_processor(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return ISA_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2"))
        return ISA_AVX2;
#endif
    return ISA_BASELINE;
}

static Isa isa_allowed(void)
{
    static const char *const names[] = {"baseline", "avx2", "avx512"};
    Isa best = isa_of_processor();
    const char *limit = getenv("EVLOOM_ISA");
    for (Isa isa = ISA_BASELINE; limit && isa < best; isa++)
        if (strcasecmp(limit, names[isa]) == 0)
            return isa;
    return best;
}

/* Kernels are picked for each row of an image, so the answer is found only once. */
Isa loom_isa_best(void)
{
    static atomic_int known = -1;
    if (known < 0)
        known = (int)isa_allowed();
    return (Isa)known;
}

bool isa_has_bfloat16(void)
{
#ifdef __x86_64__
    return loom_isa_best() == ISA_AVX512 && __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}

bool isa_has_vnni(void)
{
#ifdef __x86_64__
    return loom_isa_best() == ISA_AVX512 && __builtin_cpu_supports("avx512vnni");
#else
    return false;
#endif
}
