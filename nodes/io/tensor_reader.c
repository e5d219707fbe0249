/* The samples of a NumPy array in PyTorch's axis order, one at a time. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/descriptor.h"
#include "formats/npy.h"

enum {
    SAMPLE_US = 1000,
    CACHED_PIXELS = 256,
    MOST_CHANNELS = 16384,
};

typedef struct {
    const char *path;
    bool sequence;
    int descriptor;
    NpyHeader header;
    size_t pixels, channels;
    int64_t done;
    void *stored; /* one sample */
} TensorReader;

static const LoomOption options[] = {
    LOOM_INPUT(TensorReader, path, "path", NULL, "an array of [N, C, H, W]", .extensions = ".npy"),
    LOOM_SWITCH(
        TensorReader, sequence, "sequence", "false",
        "the samples follow each other in time, so that a recurrent network keeps its state"),
    {0},
};

static bool read_header(TensorReader *self, LoomError *error)
{
    char text[NPY_MAX_HEADER_BYTES];
    struct stat facts;
    self->descriptor = open(self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t count = self->descriptor < 0 ? -1 : pread(self->descriptor, text, sizeof text, 0);
    if (count < 0 || fstat(self->descriptor, &facts) != 0)
        return fail_errno(error, "cannot read it");
    const NpyHeader *header = &self->header;
    if (!npy_parse_header(text, (size_t)count, &self->header, error))
        return false;
    if (header->structured || header->rank != 4 || !header->items)
        return loom_fail(error, "it must hold numbers with the four axes [N, C, H, W]");
    if (header->fortran_order)
        return loom_fail(error, "it is in Fortran's order; save numpy.ascontiguousarray() of it");
    if (header->shape[1] > MOST_CHANNELS || MAX(header->shape[2], header->shape[3]) > LOOM_MAX_SIDE)
        return loom_fail(error, "a sample may have at most %d channels, and %d pixels a side",
                         MOST_CHANNELS, LOOM_MAX_SIDE);
    return header->header_bytes + header->items * header->item_bytes <= (size_t)facts.st_size ||
           loom_fail(error, "it is truncated");
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)inputs;
    TensorReader *self = state;
    if (!read_header(self, error))
        return loom_fail_in(error, "%s", self->path);
    const int64_t *shape = self->header.shape;
    LoomSensor size = {(int32_t)shape[3], (int32_t)shape[2]};
    *outputs = (LoomStream){
        LOOM_TENSOR,           size, size.width, size.height, (int32_t)shape[1], .stride = 1,
        .window_us = SAMPLE_US};
    self->pixels = (size_t)(shape[2] * shape[3]);
    self->channels = (size_t)shape[1];
    self->stored = loom_alloc(node, self->pixels * self->channels * self->header.item_bytes, error);
    return self->stored;
}

static void convert(const TensorReader *self, float *to)
{
    NumberType type = self->header.fields[0].type;
    bool floats = type.kind == 'f' && type.bytes == sizeof(float) && !type.big_endian;
    size_t pixels = self->pixels, channels = self->channels;
    for (size_t first = 0; first < pixels; first += CACHED_PIXELS)
        for (size_t channel = 0; channel < channels; channel++) {
            const char *from = (const char *)self->stored + channel * pixels * type.bytes;
            size_t end = MIN(first + CACHED_PIXELS, pixels);
            for (size_t at = first; floats && at < end; at++)
                to[at * channels + channel] = ((const float *)from)[at];
            for (size_t at = first; !floats && at < end; at++)
                to[at * channels + channel] = (float)stored_number(from + at * type.bytes, type);
        }
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)inputs;
    TensorReader *self = state;
    int64_t index = self->done++;
    if (index == self->header.shape[0]) {
        loom_end(node);
        return true;
    }
    size_t bytes = self->pixels * self->channels * self->header.item_bytes;
    if (!descriptor_read(self->descriptor, (int64_t)(self->header.header_bytes + index * bytes),
                         self->stored, bytes, error))
        return loom_fail_in(error, "%s", self->path);
    LoomHeader header = {
        index * SAMPLE_US, (index + 1) * SAMPLE_US,   index,
        .windows = 1,      .to_sensor = {1, 1, 0, 0}, .flags = self->sequence ? 0 : LOOM_RESET};
    LoomMessage message;
    if (!loom_message_new(node, 0, &header, 1, &message, error))
        return false;
    convert(self, message.data);
    loom_progress(node, (double)self->done / (double)self->header.shape[0]);
    return loom_send(node, 0, &message, error);
}

static void stop(void *state)
{
    const TensorReader *self = state;
    if (self->descriptor >= 0)
        close(self->descriptor);
}

static const LoomPort outputs[] = {{"tensor", LOOM_TENSOR, .about = "one sample a millisecond"},
                                   {0}};

LOOM_NODE(tensor_reader, TensorReader, .about = "Reads the samples of a .npy file as tensors.",
          .outputs = outputs, .options = options, .traits = LOOM_CUTS_WINDOWS, .start = start,
          .process = process, .stop = stop);
