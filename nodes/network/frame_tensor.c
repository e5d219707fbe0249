/* Frames as a network expects them. They stretch bilinearly, to the bit as in OpenCV. */
#include <evloom/model.h>
#include <evloom/numbers.h>

#include <math.h>

enum {
    FIT_STRETCH,
    FIT_PAD,
    FIT_LETTER_BOX,
};
enum {
    COLOURS = 3,
    CHUNK_ROWS = 64,
    WHOLE = 1 << 11
};

/* The two lines of the frame between which one of the tensor's lies. */
typedef struct {
    size_t before, after; /* in bytes */
    int share;            /* of the second, out of WHOLE */
} Between;

typedef struct {
    const char *model;
    int fit;
    LoomSensor size;
    bool grey, takes_luma, blue_first, top_left, rounds;
    float border;
    LoomExtent from, to;
    LoomSensor inner; /* the part of the tensor that the frame fills */
    int left, top;
    float scales[COLOURS], shifts[COLOURS];
    Between *columns, *rows;
    const LoomMessage *frames;
    float *tensor;
} FrameTensor;

static const LoomOption options[] = {
    LOOM_INPUT(FrameTensor, model, "model", "",
               "the network that reads it, which gives the size, the channels and any mean"),
    LOOM_CHOICE(
        FrameTensor, fit, "fit", "",
        "stretch to the size; keep the frame's own, which a detector pads to its stride; or keep "
        "its shape, on grey. By default a YOLO from ONNX or a .cfg with letter_box does that, and "
        "others stretch",
        .choices = "stretch|pad|letter_box"),
    LOOM_SIZE(FrameTensor, size, "size", "", "to fit the frame to, in place of the model's"),
    LOOM_SWITCH(FrameTensor, grey, "grey", "false", "give each channel the luma"),
    {0},
};

static Between *plan_axis(LoomNode *node, int from, int to, size_t pitch, LoomError *error)
{
    Between *blends = loom_alloc(node, (size_t)to * sizeof *blends, error);
    for (int i = 0; blends && i < to; i++) {
        float source = (float)fmax((i + 0.5) * from / to - 0.5, 0);
        int before = (int)source;
        blends[i] = (Between){before * pitch, MIN(before + 1, from - 1) * pitch,
                              (int)lrintf((source - (float)before) * WHOLE)};
    }
    return blends;
}

static bool follow_model(FrameTensor *self, const LoomNode *node, LoomError *error)
{
    LoomModelInput model = {.extent = self->from, .deviation = {1, 1, 1}, .border = 127.5F};
    if (self->model && *self->model && !loom_model_input(self->model, &model, error))
        return false;
    self->to = model.extent;
    self->blue_first = model.blue_first;
    self->top_left = model.top_left;
    self->rounds = model.rounds;
    self->border = model.border;
    if (model.letter_box && !loom_given(node, "fit"))
        self->fit = FIT_LETTER_BOX;
    for (int colour = 0; colour < COLOURS; colour++) {
        self->scales[colour] = 1 / (255 * model.deviation[colour]);
        self->shifts[colour] = -model.mean[colour] / model.deviation[colour];
    }
    return self->to.channels == 1 || self->to.channels == COLOURS ||
           loom_fail(error, "frames give 1 channel or 3, not %d", self->to.channels);
}

/* In whole pixels, which Darknet and YOLOX round down, and Ultralytics to the nearest. */
static void place_frame(FrameTensor *self)
{
    LoomExtent from = self->from, to = self->to;
    self->inner = (LoomSensor){to.width, to.height};
    if (self->fit == FIT_LETTER_BOX && to.width * from.height < to.height * from.width)
        self->inner.height =
            MAX((from.height * to.width + self->rounds * from.width / 2) / from.width, 1);
    else if (self->fit == FIT_LETTER_BOX)
        self->inner.width =
            MAX((from.width * to.height + self->rounds * from.height / 2) / from.height, 1);
    self->left = self->top_left ? 0 : (to.width - self->inner.width) / 2;
    self->top = self->top_left ? 0 : (to.height - self->inner.height) / 2;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    FrameTensor *self = state;
    LoomExtent from = self->from = (LoomExtent){inputs->width, inputs->height, inputs->channels};
    if (!loom_extent_size(from))
        return loom_fail(error, "the recording has no frames");
    if (self->fit == FIT_PAD && self->size.width)
        return loom_fail(error, "a size needs fit=stretch or fit=letter_box");
    if (!follow_model(self, node, error))
        return false;
    LoomSensor size = self->fit == FIT_PAD ? (LoomSensor){from.width, from.height} : self->size;
    if (size.width)
        self->to = (LoomExtent){size.width, size.height, self->to.channels};
    self->takes_luma = from.channels >= COLOURS && (self->grey || self->to.channels == 1);
    outputs->width = self->to.width;
    outputs->height = self->to.height;
    outputs->channels = self->to.channels;
    outputs->stride = 1;
    size_t pixel = (size_t)from.channels;
    place_frame(self);
    self->columns = plan_axis(node, from.width, self->inner.width, pixel, error);
    self->rows = plan_axis(node, from.height, self->inner.height, from.width * pixel, error);
    return self->columns && self->rows;
}

/* In 128ths of a level. */
static int across(const uint8_t *line, Between column)
{
    return (line[column.before] * (WHOLE - column.share) + line[column.after] * column.share) >> 4;
}

/* Grafting's case: a grey frame at its own size, for a network that was trained on colours. */
static void spread_row(const FrameTensor *self, const uint8_t *line, float *restrict to)
{
    for (int x = 0; x < self->inner.width; x++) {
        float level = line[x];
        *to++ = level * self->scales[0] + self->shifts[0];
        *to++ = level * self->scales[1] + self->shifts[1];
        *to++ = level * self->scales[2] + self->shifts[2];
    }
}

static void convert_row(const FrameTensor *self, const uint8_t *frame, Between row, float *to)
{
    size_t colour_step = self->from.channels >= COLOURS;
    bool stretched = self->from.width != self->inner.width || row.share > 0;
    if (!stretched && self->from.channels == 1 && self->to.channels == COLOURS) {
        spread_row(self, frame + row.before, to);
        return;
    }
    for (const Between *column = self->columns; column < self->columns + self->inner.width;
         column++) {
        float colours[COLOURS];
        for (size_t i = 0; i < COLOURS; i++) {
            const uint8_t *plane = frame + i * colour_step;
            if (!stretched) {
                colours[i] = plane[row.before + column->before];
                continue;
            }
            int upper = across(plane + row.before, *column) * (WHOLE - row.share) >> 16;
            int lower = across(plane + row.after, *column) * row.share >> 16;
            colours[i] = (float)((upper + lower + 2) >> 2);
        }
        float luma = 0.299F * colours[0] + 0.587F * colours[1] + 0.114F * colours[2];
        for (int i = 0; i < MIN(self->to.channels, COLOURS); i++)
            *to++ = (self->takes_luma ? luma : colours[self->blue_first ? 2 - i : i]) *
                        self->scales[i] +
                    self->shifts[i];
    }
}

static void fill_grey(const FrameTensor *self, float *to, int pixels)
{
    for (int pixel = 0; pixel < pixels; pixel++)
        for (int i = 0; i < MIN(self->to.channels, COLOURS); i++)
            *to++ = self->border * self->scales[i] + self->shifts[i];
}

static void make_row(const FrameTensor *self, const uint8_t *frame, int y, float *to)
{
    if (y < self->top || y >= self->top + self->inner.height) {
        fill_grey(self, to, self->to.width);
        return;
    }
    size_t channels = (size_t)self->to.channels;
    int right = self->left + self->inner.width;
    fill_grey(self, to, self->left);
    convert_row(self, frame, self->rows[y - self->top], to + self->left * channels);
    fill_grey(self, to + right * channels, self->to.width - right);
}

static size_t rows_in_batch(const FrameTensor *self)
{
    return (size_t)self->frames->header.count * self->to.height;
}

static void convert_chunk(void *context, size_t chunk)
{
    const FrameTensor *self = context;
    size_t height = (size_t)self->to.height;
    for (size_t row = chunk * CHUNK_ROWS; row < MIN((chunk + 1) * CHUNK_ROWS, rows_in_batch(self));
         row++)
        make_row(self,
                 (const uint8_t *)self->frames->data + row / height * loom_extent_size(self->from),
                 (int)(row % height), self->tensor + row * self->to.width * self->to.channels);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    FrameTensor *self = state;
    LoomMessage tensor;
    if (!loom_message_new(node, 0, &inputs->header, inputs->header.count, &tensor, error))
        return false;
    LoomMapping *mapping = &tensor.header.to_sensor;
    mapping->scale_x *= (float)self->from.width / (float)self->inner.width;
    mapping->scale_y *= (float)self->from.height / (float)self->inner.height;
    mapping->shift_x -= (float)self->left * mapping->scale_x;
    mapping->shift_y -= (float)self->top * mapping->scale_y;
    self->frames = inputs;
    self->tensor = tensor.data;
    loom_parallel(node, DIVIDE_UP(rows_in_batch(self), CHUNK_ROWS), convert_chunk, self);
    return loom_send(node, 0, &tensor, error);
}

static const LoomPort inputs[] = {{"frames", LOOM_FRAME, .about = "grey or RGB"}, {0}};
static const LoomPort outputs[] = {
    {"tensor", LOOM_TENSOR, .about = "255 becomes 1, unless the model expects otherwise"}, {0}};

LOOM_NODE(frame_tensor, FrameTensor, .about = "Turns frames into a network's input.",
          .inputs = inputs, .outputs = outputs, .options = options, .traits = LOOM_STATELESS,
          .start = start, .process = process);
