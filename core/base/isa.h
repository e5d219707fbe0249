/* What the processor can do, beyond the choice of kernels. */
#ifndef BASE_ISA_H
#define BASE_ISA_H

#include <evloom/kernels.h>
#include <stdbool.h>

/* Whether kernels use AVX-512 on a processor that also multiplies bfloat16. */
bool isa_has_bfloat16(void);

/* Likewise bytes. */
bool isa_has_vnni(void);

#endif
