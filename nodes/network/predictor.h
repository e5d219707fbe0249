/* The start of a detector's last convolutions, when it is to learn other classes. */
#ifndef NETWORK_PREDICTOR_H
#define NETWORK_PREDICTOR_H

#include "model_parameters.h"

/*
 * Declares the weight or the bias of such a layer. It keeps what the graph's weights, or else the
 * pretrained values, know of boxes and objectness, and of each class that has the same name.
 */
LoomParameter *declare_predictor(const ModelParameters *parameters, const ModelLayer *layer,
                                 const LoomParameterSpec *spec, LoomError *error);

#endif
