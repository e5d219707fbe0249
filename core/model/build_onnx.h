/*
 * The layers that only ONNX has. A file is exported for one size of input. Those layers whose
 * meaning does not depend on it work at any other, and the rest refuse.
 */
#ifndef MODEL_BUILD_ONNX_H
#define MODEL_BUILD_ONNX_H

#include "model/build.h"

LoomTensor *build_onnx_layer(Building *building, LoomNetwork *network, const ModelLayer *layer);

/* Once all layers are built, joins each state to the layer that it carries over. */
bool close_loops(Building *building, LoomError *error);

#endif
