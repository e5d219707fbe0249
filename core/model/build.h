/* From a description's layers to a network's. */
#ifndef MODEL_BUILD_H
#define MODEL_BUILD_H

#include "model/model.h"
#include "nn/network.h"

typedef struct {
    const Model *model;
    int first, last; /* layers */
    int classes;     /* of the layers that have outputs for each */
    int wider;    /* above 1, multiplies the channels, and adds a layer that gives the old ones */
    bool unfolds; /* ONNX's convolutions get a fresh batch norm, NAME.norm, in place of a bias */
    /* For each layer, after one for the input. Begin with those that the range reads. */
    LoomTensor *values[MODEL_MAX_LAYERS + 1];
} Building;

static inline LoomTensor **built(Building *building, int layer)
{
    return &building->values[layer - MODEL_INPUT];
}

static inline LoomTensor *source_of(Building *building, const ModelLayer *layer, int which)
{
    return *built(building, layer->sources[which]);
}

/* Afterwards the values of the last layer and of all that model_kept() lists are set. */
bool model_build(Building *building, LoomNetwork *network);

#endif
