/* What a kind of layer gives a network. */
#ifndef NN_LAYER_H
#define NN_LAYER_H

#include "nn/network.h"

enum {
    LAYER_INPUTS = 16
};

typedef struct {
    Mode mode;
    size_t samples;
    const float *inputs[LAYER_INPUTS];
    float *output;
    float *notes;           /* kept for backward; absent in MODE_INFER */
    float *input_notes;     /* those of the layer that made the first input */
    float *output_gradient; /* backward may overwrite it */
    float *input_gradients[LAYER_INPUTS];
    bool accumulate[LAYER_INPUTS];
} LayerPass;

typedef struct Layer Layer;

typedef struct {
    size_t bytes; /* of its struct, which begins with a Layer */
    /*
     * Most kinds add to each input's gradient. One that sets them does so from the last input to
     * the first, adds only where `accumulate` says, and gets NULL for those that nothing needs.
     */
    bool sets_gradients;
    /* Once all readers are counted. False if the layer before has taken its place. May be NULL. */
    bool (*settle)(Layer *layer);
    bool (*prepare)(Layer *layer, const Network *network, LoomError *error); /* may be NULL */
    /* In MODE_INFER it changes nothing in the layer, so that samples can run side by side. */
    bool (*forward)(Layer *layer, const LayerPass *pass, LoomError *error);
    bool (*backward)(Layer *layer, const LayerPass *pass, LoomError *error);
    void (*free)(Layer *layer); /* may be NULL */
} LayerKind;

struct Layer {
    const LayerKind *kind;
    Value *inputs[LAYER_INPUTS]; /* NULL after the last */
    Value *output;
    bool learns;
    size_t note_floats, notes_offset;
    Layer *earlier, *later;
};

/* Appends a zeroed layer with its output value. `note_floats` counts for each sample. */
void *network_add_layer(Network *network, const LayerKind *kind, Value *const *inputs,
                        int input_count, Extent output, size_t note_floats);

#endif
