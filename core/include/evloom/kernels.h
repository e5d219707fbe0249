/*
 * Code for several instruction sets. Compile a kernel's file once for each, as the Makefile does
 * with every kernels/ folder. It defines a table of functions, `const FooKernels KERNELS(foo)`. Its
 * header has DECLARE_KERNELS(FooKernels, foo), and a caller takes PICK_KERNELS(foo).
 *
 * The names of this header, vector.h and numbers.h have no prefix, so no other header includes
 * them.
 */
#ifndef EVLOOM_KERNELS_H
#define EVLOOM_KERNELS_H

typedef enum {
    ISA_BASELINE,
    ISA_AVX2,
    ISA_AVX512,
} Isa;

/* The best that the processor has, and that EVLOOM_ISA (baseline, avx2 or avx512) allows. */
__attribute__((visibility("default"))) Isa loom_isa_best(void);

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
    (loom_isa_best() == ISA_AVX512 ? &name##_avx512                                                \
     : loom_isa_best() == ISA_AVX2 ? &name##_avx2                                                  \
                                   : &name##_baseline)
#else
#define PICK_KERNELS(name) (&name##_baseline)
#endif

#endif
