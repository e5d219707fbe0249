#include "nn/passes.h"

#include <limits.h>

#include "base/numbers.h"
#include "nn/backend.h"

void count_readers(LoomNetwork *network)
{
    for (LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier) {
        LoomTensor *lasting[] = {tensor->output >= 0 ? tensor : NULL, tensor->source,
                                 tensor->source ? tensor : NULL};
        for (size_t i = 0; i < COUNT_OF(lasting); i++)
            if (lasting[i]) {
                lasting[i]->readers++;
                lasting[i]->last_read = INT_MAX;
            }
        network->has_state |= tensor->source != NULL;
    }
    FOR_OPERATIONS (operation, network)
        FOR_INPUTS (i, operation)
            operation->inputs[i]->readers++;
}

static bool can_take_sum(const Operation *convolution, const Operation *sum)
{
    return convolution && convolution->type == OPERATION_CONVOLUTION &&
           convolution->output->readers == 1 && !convolution->inputs[ADDEND] &&
           !is_depthwise(convolution) && is_hinge(convolution->convolution.activation) &&
           sum->type == OPERATION_ELEMENTWISE && sum->elementwise.function == FUNCTION_ADD &&
           is_hinge(sum->elementwise.activation) &&
           extents_equal(sum->inputs[0]->extent, sum->inputs[1]->extent) &&
           (sum->inputs[0] == convolution->output || sum->inputs[1] == convolution->output);
}

void fuse_sums(LoomNetwork *network)
{
    FOR_OPERATIONS (sum, network) {
        Operation *before = sum->earlier;
        if (!can_take_sum(before, sum))
            continue;
        before->inputs[ADDEND] = sum->inputs[sum->inputs[0] == before->output];
        before->convolution.after = sum->elementwise.activation;
        before->output = sum->output;
        before->output->producer = before;
        before->later = sum->later;
        *(sum->later ? &sum->later->earlier : &network->last_operation) = before;
    }
}

void choose_products(LoomNetwork *network)
{
    static const Element choices[][3] = {
        [LOOM_FLOAT32] = {ELEMENT_FLOAT32},
        [LOOM_BFLOAT16] = {ELEMENT_BFLOAT16, ELEMENT_INT16},
        [LOOM_INT8] = {ELEMENT_INT8, ELEMENT_INT16, ELEMENT_BFLOAT16},
        [LOOM_INT8_CALIBRATED] = {ELEMENT_INT8, ELEMENT_INT16, ELEMENT_BFLOAT16},
    };
    FOR_OPERATIONS (operation, network) {
        const Executor *executor = executor_of(network, operation);
        for (size_t i = 0; i < COUNT_OF(*choices) && executor->supports && !operation->products;
             i++) {
            Element type = choices[network->precision][i];
            if (!(type == ELEMENT_INT16 && network->trains) && executor->supports(operation, type))
                operation->products = type;
        }
    }
}
