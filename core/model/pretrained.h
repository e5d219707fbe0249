/* A model's trained values by PyTorch's names, from .weights, safetensors or its ONNX file. */
#ifndef MODEL_PRETRAINED_H
#define MODEL_PRETRAINED_H

#include "model/model.h"

typedef struct Pretrained Pretrained;

/* A .weights file must fit the model to the byte. The model must last. */
Pretrained *pretrained_open(const Model *model, const char *path, LoomError *error);

/* NULL is harmless. */
void pretrained_close(Pretrained *pretrained);

/* The class names that the file records with this tensor, or "". */
const char *pretrained_classes(const Pretrained *pretrained, const char *tensor);

/* NULL if there is no such tensor. */
const LoomShape *pretrained_shape(const Pretrained *pretrained, const char *name);

/*
 * The values, for free(), of a tensor that must be there, of this shape, and finite. Where the file
 * has a bias before a batch norm and the model has none, the running mean comes with it taken off.
 */
float *pretrained_read(const Pretrained *pretrained, const char *name, const LoomShape *shape,
                       LoomError *error);

/* Each call gives another floating tensor that no layer takes, and then NULL. `next` begins as 0.
 */
const char *pretrained_unused(const Pretrained *pretrained, size_t *next);

/* A hash of all the floating values, whatever the file's format, order and metadata. */
bool pretrained_fingerprint(const Pretrained *pretrained, uint64_t *fingerprint, LoomError *error);

#endif
