/* The ports between the parts of a described network. */
#ifndef MODEL_PORTS_H
#define MODEL_PORTS_H

#include "model/cuts.h"

enum {
    MODEL_PORTS = 1 + MODEL_MAX_KEPT
};

#define MODEL_PORT_ROWS                                                                            \
    {"features", LOOM_TENSOR, .about = "the input, or the output of the last layer that has run"}, \
        {"kept1", LOOM_TENSOR, "the first earlier output that is still needed, or empty", true},   \
        {"kept2", LOOM_TENSOR, "the second", true}, {"kept3", LOOM_TENSOR, "the third", true},     \
    {                                                                                              \
        "kept4", LOOM_TENSOR, "the fourth", true                                                   \
    }

static const LoomPort model_ports[MODEL_PORTS + 1] = {MODEL_PORT_ROWS};

/* Lists the layer that each port carries across a cut, and returns how many ports have one. */
static inline int model_port_layers(const Model *model, int cut, int layers[MODEL_PORTS],
                                    LoomError *error)
{
    layers[0] = cut;
    int count = 1 + model_kept(model, cut, layers + 1);
    if (count > MODEL_PORTS)
        return loom_fail(error, "%s: more than %d outputs are needed after layer %d", model->label,
                         MODEL_PORTS, cut);
    return count;
}

/* A detector may have been trained on other classes than its description has. */
static inline bool model_layer_gives(const ModelLayer *layer, int channels)
{
    return layer->per_anchor ? model_classes_of(layer, channels) : channels == layer->channels;
}

/* The same for inputs, which must be those layers' outputs. */
static inline int model_input_layers(const Model *model, int cut, const LoomStream *inputs,
                                     int layers[MODEL_PORTS], LoomError *error)
{
    int count = model_port_layers(model, cut, layers, error);
    for (int port = 0; port < count; port++)
        if (layers[port] != MODEL_INPUT &&
            !model_layer_gives(&model->layers.items[layers[port]], inputs[port].channels))
            return loom_fail(error,
                             "input %s must be layer %d of %s, with %d channels, but has %d; join "
                             "it to a network node of the same model, with all its ports",
                             model_ports[port].name, layers[port], model->label,
                             model_channels(model, layers[port]), inputs[port].channels);
    return count;
}

#endif
