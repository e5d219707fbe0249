/* Where a described network's parameters come from: a pretrained file, the graph, or both. */
#ifndef NODES_MODEL_PARAMETERS_H
#define NODES_MODEL_PARAMETERS_H

#include "model/pretrained.h"

typedef enum {
    ROLE_FROZEN, /* the file's values, which stay the node's own */
    ROLE_TRAIN,  /* the graph's, which begin as the file's wherever the shapes agree */
    ROLE_GRAFT,  /* likewise, but all that meets the input begins afresh */
} Role;

/* Set the first four and zero the rest. Only ROLE_FROZEN needs a file. */
typedef struct {
    LoomNode *node;
    const Model *model;
    Role role;
    const char *known_classes, *classes; /* of the values that training starts from, and its own */
    Pretrained *file;
    LIST(LoomParameter *) own;
} ModelParameters;

/* Sets `file`. Fails on a tensor that no layer of the model takes. */
bool model_parameters_open(ModelParameters *parameters, const char *path, LoomError *error);

ParameterSource model_parameters(ModelParameters *parameters);

/* Closes the file too. */
void model_parameters_free(ModelParameters *parameters);

#endif
