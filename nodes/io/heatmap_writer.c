/* Draws the channels of any dense stream as tiles, through a colour map. */
#include <evloom/node.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "data/message.h"
#include "picture/colour_map.h"
#include "picture/panel.h"
#include "picture/picture_file.h"

enum {
    MOST_TILES = 64,
    SIDE = 720,
    GAP = 4,
    SUM = -1, /* in place of a channel */
    AUTO_MAP = 0,
    /* Magnitudes are counted by the upper half of their bits. */
    MAGNITUDES = 1 << 15,
    FINITE_MAGNITUDES = 0x7F80,
};

typedef struct {
    const char *path, *channels;
    int map;
    double limit;
    Playback playback;

    LoomStream stream;
    int depth; /* bins times channels */
    int shown[MOST_TILES], tiles, columns;
    Panel tile, footer;
    float *values; /* [tile][y][x] */
    Colour *colours;
    uint32_t *magnitudes;
    bool has_negatives, begun;
    int64_t t_first;
    PictureFile *file;
} Heatmap;

static const LoomOption options[] = {
    LOOM_OUTPUT(Heatmap, path, "path", NULL,
                "a video with a frame for each window, or a PNG of a few spread over the stream",
                .extensions = PICTURE_EXTENSIONS),
    LOOM_TEXT(Heatmap, channels, "channels", "",
              "those to draw, between commas, or sum; by default the first 64"),
    LOOM_CHOICE(Heatmap, map, "colormap", "auto",
                "auto is viridis, or coolwarm once a value has been negative",
                .choices = "auto|" COLOUR_MAP_CHOICES),
    LOOM_NUMBER(Heatmap, limit, "limit", "",
                "the value at the end of the map; by default each window's 99th percentile, "
                "zeros aside",
                .min = 1e-30, .max = 1e30),
    PLAYBACK_OPTIONS(Heatmap),
    {0},
};

static bool choose_channels(Heatmap *self, LoomNode *node, LoomError *error)
{
    const char *text = self->channels ? self->channels : "";
    if (strcmp(text, "sum") == 0) {
        self->shown[self->tiles++] = SUM;
        return true;
    }
    for (char *end; *text; text = end + (*end == ',')) {
        long channel = strtol(text, &end, 10);
        if (end == text || channel < 0 || channel >= self->depth || self->tiles == MOST_TILES)
            return loom_fail(error, "channels must be sum, or up to %d numbers from 0 to %d",
                             MOST_TILES, self->depth - 1);
        self->shown[self->tiles++] = (int)channel;
    }
    if (self->tiles)
        return true;
    if (self->depth > MOST_TILES)
        loom_note(node, "drawing the first %d of %d channels; channels= picks others", MOST_TILES,
                  self->depth);
    for (; self->tiles < MIN(self->depth, MOST_TILES); self->tiles++)
        self->shown[self->tiles] = self->tiles;
    return self->tiles || loom_fail(error, "the stream has no channels");
}

static size_t pixels_of(const Heatmap *self)
{
    return (size_t)self->stream.width * (size_t)self->stream.height;
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    (void)outputs;
    Heatmap *self = state;
    self->stream = *input;
    self->depth = input->channels * (input->kind == LOOM_TENSOR ? 1 : input->bins);
    if (!choose_channels(self, node, error))
        return false;
    self->columns = (int)ceil(sqrt(self->tiles));
    self->tile = panel_for((LoomSensor){input->width, input->height}, SIDE / self->columns);
    int width = self->columns * (self->tile.width + GAP) - GAP;
    int height = DIVIDE_UP(self->tiles, self->columns) * (self->tile.height + GAP);
    int text_height = MAX(width / 45, 13);
    self->footer = (Panel){
        .y = height, .width = width, .height = text_height * 3 / 2, .text_height = text_height};
    size_t pixels = pixels_of(self);
    return (self->values = loom_alloc(node, (size_t)self->tiles * pixels * sizeof(float), error)) &&
           (self->colours = loom_alloc(node, pixels * sizeof(Colour), error)) &&
           (self->magnitudes = loom_alloc(node, MAGNITUDES * sizeof(uint32_t), error)) &&
           (self->file = picture_file_create(self->path, width, height + self->footer.height,
                                             input->window_us, self->playback, error));
}

static float value_at(const Heatmap *self, const void *data, size_t pixel, int channel)
{
    size_t place = pixel * (size_t)self->depth + (size_t)channel;
    if (self->stream.kind == LOOM_TENSOR)
        return ((const float *)data)[place];
    if (self->stream.kind == LOOM_COUNTS)
        return ((const uint8_t *)data)[place];
    size_t channels = (size_t)self->stream.channels, bit = place % channels;
    size_t word = place / channels * (size_t)spike_words((int)channels) + bit / 16;
    return (float)(((const uint16_t *)data)[word] >> bit % 16 & 1);
}

/* Those of the message's first sample; zeros if it has none. */
static void gather_values(Heatmap *self, const LoomMessage *input)
{
    size_t pixels = pixels_of(self);
    memset(self->values, 0, (size_t)self->tiles * pixels * sizeof(float));
    for (size_t pixel = 0; input->data && input->header.count && pixel < pixels; pixel++)
        for (int tile = 0; tile < self->tiles; tile++) {
            float *value = &self->values[(size_t)tile * pixels + pixel];
            int channel = self->shown[tile], last = channel == SUM ? self->depth - 1 : channel;
            for (channel = MAX(channel, 0); channel <= last; channel++)
                *value += value_at(self, input->data, pixel, channel);
            self->has_negatives |= *value < 0;
        }
}

static float usual_limit(const Heatmap *self)
{
    memset(self->magnitudes, 0, MAGNITUDES * sizeof *self->magnitudes);
    size_t counted = 0;
    for (size_t i = 0, count = (size_t)self->tiles * pixels_of(self); i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &self->values[i], sizeof bits);
        bits = (bits >> 16) % MAGNITUDES;
        if (bits && bits < FINITE_MAGNITUDES) {
            self->magnitudes[bits]++;
            counted++;
        }
    }
    uint32_t bits = FINITE_MAGNITUDES;
    for (size_t above = 0; counted && above <= counted / 100;)
        above += self->magnitudes[--bits];
    float limit;
    memcpy(&limit, &(uint32_t){bits << 16}, sizeof limit);
    return counted ? limit : 1;
}

static void draw_tile(const Heatmap *self, const Picture *frame, int index, const ColourMap *map,
                      float low, float high)
{
    const float *values = self->values + (size_t)index * pixels_of(self);
    for (size_t i = 0, count = pixels_of(self); i < count; i++)
        self->colours[i] = colour_map_at(map, (values[i] - low) / (high - low));
    Panel tile = self->tile;
    tile.x = index % self->columns * (tile.width + GAP);
    tile.y = index / self->columns * (tile.height + GAP);
    panel_frame(frame, &tile, (const uint8_t *)self->colours, 3);
    char name[32] = "sum";
    if (self->shown[index] != SUM)
        snprintf(name, sizeof name, "%d", self->shown[index]);
    panel_caption(frame, &tile, name, "");
}

/* The window's end, and the map between its two values. */
static void draw_footer(const Heatmap *self, const Picture *frame, const LoomHeader *header,
                        const ColourMap *map, float low, float high)
{
    char time[32], least[32], most[32];
    snprintf(time, sizeof time, "%.3f s", ((double)header->t_end - (double)self->t_first) * 1e-6);
    snprintf(least, sizeof least, "%.3g", low);
    snprintf(most, sizeof most, "%.3g", high);
    panel_caption(frame, &self->footer, time, most);
    int height = self->footer.text_height, width = picture_text_width(least, height);
    Area bar = {0, self->footer.y + height / 4, frame->width / 4, height};
    bar.x = frame->width - height - picture_text_width(most, height) - bar.width;
    for (int x = 0; x < bar.width; x++)
        picture_fill(frame, (Area){bar.x + x, bar.y, 1, height},
                     colour_map_at(map, (float)x / (float)(bar.width - 1)), 1);
    picture_text(frame, (Area){bar.x - height / 2 - width, bar.y, width, height}, least,
                 COLOUR_TEXT);
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    (void)node;
    Heatmap *self = state;
    const LoomHeader *header = &input->header;
    if (!self->begun || header->t_start < self->t_first)
        self->t_first = header->t_start;
    self->begun = true;
    const Picture *frame =
        picture_file_next(self->file, header, header->flags & (LOOM_BLANK | LOOM_SILENT));
    if (!frame)
        return true;
    gather_values(self, input);
    float high = self->limit > 0 ? (float)self->limit : usual_limit(self);
    ColourMapName name = self->has_negatives ? MAP_COOLWARM : MAP_VIRIDIS;
    name = self->map == AUTO_MAP ? name : (ColourMapName)(self->map - 1);
    float low = self->has_negatives || name == MAP_COOLWARM ? -high : 0;
    const ColourMap map = colour_map(name);
    for (int tile = 0; tile < self->tiles; tile++)
        draw_tile(self, frame, tile, &map, low, high);
    draw_footer(self, frame, header, &map, low, high);
    return picture_file_add(self->file, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    return picture_file_commit(((Heatmap *)state)->file, error);
}

static void stop(void *state)
{
    picture_file_close(((Heatmap *)state)->file);
}

static const LoomPort inputs[] = {
    {"tensor", LOOM_TENSOR | LOOM_COUNTS | LOOM_SPIKES,
     .about = "a representation or a layer's output; bins count as channels, bin by bin"},
    {0},
};

LOOM_NODE(heatmap_writer, Heatmap,
          .about = "Draws a tensor's channels through a colour map, to a PNG, GIF or MP4.",
          .inputs = inputs, .options = options, .traits = LOOM_SEES_BLANKS, .start = start,
          .process = process, .finish = finish, .stop = stop);
