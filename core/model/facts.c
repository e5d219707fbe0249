#include <evloom/model.h>

#include <string.h>

#include "model/cuts.h"

bool loom_model_input(const char *name, LoomModelInput *input, LoomError *error)
{
    Model model = {0};
    bool read = model_read(&model, name, error);
    *input = (LoomModelInput){.extent = model.input,
                              .blue_first = model.blue_first,
                              .letter_box = model.letter_box,
                              .top_left = model.top_left,
                              .rounds = model.onnx && !model.top_left,
                              .border = model.border,
                              .compressed = model.compressed};
    memcpy(input->mean, model.mean, sizeof input->mean);
    memcpy(input->deviation, model.deviation, sizeof input->deviation);
    model_free(&model);
    return read;
}

bool loom_model_front(const char *name, const char *cut, LoomModelFront *front, LoomError *error)
{
    Model model = {0};
    int last;
    bool found = model_read(&model, name, error) &&
                 model_front_cut(&model, cut && *cut ? cut : NULL, &last, error);
    if (found)
        *front = (LoomModelFront){.layers = last + 1,
                                  .channels = model_channels(&model, last),
                                  .stride = model_stride(&model, last)};
    model_free(&model);
    return found;
}
