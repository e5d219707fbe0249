#include "nn/matrix.h"

#include <oneapi/dnnl/dnnl.h>
#include <pthread.h>

#include "base/isa.h"

/* From OpenMP, whose header comes only with some compilers. */
void omp_set_num_threads(int count);

static void limit_instruction_set(void)
{
    if (isa_best() != ISA_AVX512)
        dnnl_set_max_cpu_isa(isa_best() == ISA_AVX2 ? dnnl_cpu_isa_avx2 : dnnl_cpu_isa_sse41);
}

void matrix_multiply(Product product, Matrix left, Matrix right, size_t depth)
{
    static pthread_once_t limited = PTHREAD_ONCE_INIT;
    pthread_once(&limited, limit_instruction_set);
    /* oneDNN's own threads would fight the actors for cores, and change the order of its sums. */
    omp_set_num_threads(1);
    dnnl_sgemm(left.transposed ? 'T' : 'N', right.transposed ? 'T' : 'N', (dnnl_dim_t)product.rows,
               (dnnl_dim_t)product.columns, (dnnl_dim_t)depth, 1, left.values,
               (dnnl_dim_t)left.pitch, right.values, (dnnl_dim_t)right.pitch,
               product.accumulate ? 1 : 0, product.values, (dnnl_dim_t)product.pitch);
}
