/*
 * Instruction sets. Each file in a kernels/ folder is compiled once for each of them, and defines
 * a table of functions, `const FooKernels KERNELS(foo) = {...}`. Its header has
 * DECLARE_KERNELS(FooKernels, foo), and a caller takes PICK_KERNELS(foo) when it starts.
 */
#ifndef BASE_ISA_H
#define BASE_ISA_H

#include <stdbool.h>

typedef enum {
    ISA_BASELINE,
    ISA_AVX2,
    ISA_AVX512,
} Isa;

/* The best that the processor has, and that EVLOOM_ISA (baseline, avx2 or avx512) allows. */
Isa isa_best(void);

/* Whether that is AVX-512 on a processor that also multiplies bfloat16. */
bool isa_has_bfloat16(void);

#if defined(__AVX512F__)
#define KERNELS(name) name##_avx512
#elif defined(__AVX2__)
#define KERNELS(name) name##_avx2
#else
#define KERNELS(name) name##_baseline
#endif

#define DECLARE_KERNELS(Table, name) extern const Table name##_baseline, name##_avx2, name##_avx512

#ifdef __x86_64__
#define PICK_KERNELS(name)                                                                         \
    (isa_best() == ISA_AVX512 ? &name##_avx512                                                     \
     : isa_best() == ISA_AVX2 ? &name##_avx2                                                       \
                              : &name##_baseline)
#else
#define PICK_KERNELS(name) (&name##_baseline)
#endif

#endif
