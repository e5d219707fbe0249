/* A network's description: a list of layers, from a Darknet .cfg, from JSON or from ONNX. */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "base/list.h"
#include "nn/operations.h"

enum {
    MODEL_INPUT = -1, /* in place of a layer's number */
    MODEL_MAX_BYTES = 1 << 20,
    MODEL_MAX_LAYERS = 4096,
    MODEL_MAX_CHANNELS = 16384,
    MODEL_MAX_FILTER = 31, /* the size and stride of a convolution, a pool or an upsampling */
    MODEL_MAX_STRIDE = 1024,
    MODEL_MAX_WEIGHTS = 1 << 29,
    MODEL_MAX_SOURCES = 16,
    MODEL_MAX_ANCHORS = 16,
    MODEL_MAX_CLASSES = 1000, /* of a detector in JSON */
    MODEL_NAME_BYTES = 96,
};

typedef enum {
    MODEL_CONVOLUTION, /* or a linear layer */
    MODEL_SUM,
    MODEL_JOIN,
    MODEL_POOL,
    MODEL_AVERAGE,
    MODEL_UPSAMPLING,
    MODEL_SCALING, /* the first source times the second, which has one pixel */
    MODEL_DROPOUT, /* the identity */
    MODEL_YOLO,    /* the identity too; what it holds is decoded into boxes */
    /* Only ONNX has the rest. See nn/operations.h. */
    MODEL_ELEMENTWISE,
    MODEL_CONSTANT,
    MODEL_STATE,
    MODEL_BLOCKS,
    MODEL_GATHER,
    MODEL_INTERLEAVING,
    MODEL_INTERPOLATION,
    MODEL_SOFTMAX,
    MODEL_LAYER_NORM,
    MODEL_MATRIX_PRODUCT,
} ModelLayerType;

/* How a head's values give a box. The first two hold logits, and the others probabilities. */
typedef enum {
    CODING_EXPONENTIAL, /* its size is the anchor's times e^v */
    CODING_SQUARE,      /* the anchor's times (2 * sigmoid(v))^2: Darknet's new_coords */
    CODING_YOLOX,       /* its centre is the cell's corner plus v, and its size e^v, in cells */
    CODING_ROWS,        /* a pixel is a box, with centre and size in the input's pixels: YOLOv5 */
    CODING_COLUMNS,     /* likewise a channel, without objectness: YOLOv8 and 11 */
} BoxCoding;

typedef struct {
    int count, classes;
    float sizes[MODEL_MAX_ANCHORS][2]; /* width and height in the input's pixels */
    float reach;                       /* of a centre, in cells: Darknet's scale_x_y */
    BoxCoding coding;
} Anchors;

typedef struct {
    ModelLayerType type;
    char name[MODEL_NAME_BYTES]; /* of a convolution's tensors too; others' may be empty */
    char norm[MODEL_NAME_BYTES]; /* of its batch norm's, or empty */
    int sources[MODEL_MAX_SOURCES];
    int source_count;
    union {
        LoomFilter filter; /* per_class: `channels` stands until the classes are known */
        struct {
            LoomActivation activation; /* of a sum too */
            Function function;
        };
        struct {
            int parts, part; /* a join takes one of so many equal runs of each source's channels */
        };
        LoomPool pool;
        int factor;
        Anchors anchors;
        struct {
            bool largest; /* an "average" takes the maximum instead */
            bool summed;  /* a later layer multiplies it by the number of pixels, in ONNX */
        };
        const float *constant;
        int carried; /* the layer whose output a state is in the next pass */
        struct {
            int side;
            const int32_t *picks;
        } blocks;
        GatherTables gather;
        size_t runs;
        Sampling sampling[2]; /* x, y */
        float epsilon;
    };
    /* In ONNX: a convolution's values, and the output for an input of the model's size. */
    const float *weight, *bias;
    Extent extent;
    /* model_add() works these out. */
    int channels, stride; /* of its output */
    int per_anchor;    /* anchors of a [yolo] layer, and of the convolution that feeds it; else 0 */
    bool only_classes; /* in YOLOX, other convolutions give an anchor's box and objectness */
} ModelLayer;

typedef struct {
    const char *label; /* its path or built-in name, as the caller gave it */
    bool built_in, darknet, onnx;
    Extent input;                /* that it was made for; other sizes work too */
    float mean[3], deviation[3]; /* of a frame's channels, out of 1, that it expects removed */
    bool blue_first;
    bool letter_box, top_left; /* it expects frames in their own shape: centred, or in the corner */
    float border;              /* the level of grey around those */
    bool compressed;           /* it expects a representation's v as v / sqrt(1 + |v|) */
    int unit;                  /* the input is padded to a multiple of this */
    int cuts[2];               /* where front and middle had best end; 0 leaves it open */
    float distance_power;      /* unless 0, suppression is by DIoU, with this power */
    int64_t weights;
    LIST(ModelLayer) layers;
    /* In ONNX: */
    const char *result; /* the name or number of the output that it computes; empty for the first */
    LoomShape output;   /* for one sample */
    const char *classes; /* that the file names */
    Arena arena;
} Model;

/* `name` is a path or a built-in name, and must last. End with model_free(), even on failure. */
bool model_read(Model *model, const char *name, LoomError *error);

/* What an ONNX file may leave to its reader. Zeroed, it takes a usual size and the first output. */
typedef struct {
    LoomSensor size; /* of the input, if the file leaves that open */
    const char *result;
} ModelChoices;

#define RESULT_OPTION(State)                                                                       \
    LOOM_TEXT(State, result, "result", "",                                                         \
              "which output of an ONNX model, by its name or its number from 0; else the first")

bool model_read_for(Model *model, const char *name, ModelChoices choices, LoomError *error);

void model_free(Model *model);

static inline int model_last(const Model *model)
{
    return (int)model->layers.count - 1;
}

/* Of a layer's output, or of MODEL_INPUT. */
int model_channels(const Model *model, int layer);
int model_stride(const Model *model, int layer);

/* The same, in ONNX. */
static inline Extent model_extent(const Model *model, int layer)
{
    return layer == MODEL_INPUT ? model->input : model->layers.items[layer].extent;
}

/* Of a convolution in a .cfg or in ONNX. */
LoomShape model_weight_shape(const Model *model, const ModelLayer *layer);

/* Whether a layer only puts its sources' pixels one after the other, in one row. */
bool model_layer_stacks(const Model *model, const ModelLayer *layer);

/* How many of each anchor's channels come before its classes. */
int model_box_terms(const ModelLayer *layer);

/* The channels of a layer that is `per_class`, for so many classes. */
int model_class_channels(const ModelLayer *layer, int classes);

/* The reverse; 0 if no number of classes gives these channels. */
int model_classes_of(const ModelLayer *layer, int64_t channels);

/* The layer of this name, or else MODEL_INPUT. */
int model_find(const Model *model, const char *name);

/* The path of the model's file with another extension. False if it has no file, or is too long. */
bool model_sibling(const Model *model, const char *extension, char *path, size_t room);

/* For the readers: checks a layer against those before it, and appends it. */
bool model_add(Model *model, ModelLayer layer, LoomError *error);

bool model_read_darknet(Model *model, LoomError *error);
bool model_read_json(Model *model, LoomError *error);
bool model_read_onnx(Model *model, LoomError *error);

/* The names of LoomActivation's values in both formats, in its order, and then NULL. */
extern const char *const activation_names[];
bool activation_from_name(const char *name, LoomActivation *activation, LoomError *error);

#endif
