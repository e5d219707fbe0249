/* Shows each window's events, or each frame, with its boxes: in a file, or on the screen. */
#include <evloom/node.h>

#include <math.h>
#include <stdio.h>

#include "data/message.h"
#include "data/windower.h"
#include "picture/panel.h"
#include "picture/picture_file.h"

enum {
    EVENTS,
    BOXES,
};

enum {
    SIDE = 720
};

typedef struct {
    LoomCutter cutter;        /* which has no windower for frames */
    const char *path, *title; /* one of the two */
    Playback playback;
    PictureFile *file;
    Panel panel;
    int frame_channels;
    LoomStream box_stream;
    const LoomMessage *boxes; /* of the window at hand */
    bool begun;
    int64_t t_first;
} PictureWriter;

static const LoomOption options[] = {
    LOOM_OUTPUT(PictureWriter, path, "path", NULL,
                "a video with a frame for each window, or a PNG of nine spread over the stream",
                .extensions = PICTURE_EXTENSIONS),
    LOOM_WINDOW_OPTION(LoomCutter, ),
    PLAYBACK_OPTIONS(PictureWriter),
    {0},
};

static const LoomOption viewer_options[] = {
    LOOM_TEXT(PictureWriter, title, "title", "evloom", "of the window on the screen"),
    LOOM_WINDOW_OPTION(LoomCutter, ),
    {0},
};

static double seconds_between(int64_t from, int64_t to)
{
    return ((double)to - (double)from) * 1e-6;
}

static void caption(const PictureWriter *self, const Picture *frame, const LoomHeader *header)
{
    char time[64], amount[64];
    snprintf(time, sizeof time, "%.*f s", header->t_end - header->t_start < 1000 ? 6 : 3,
             seconds_between(self->t_first, header->t_end));
    if (header->flags & LOOM_BLANK)
        snprintf(amount, sizeof amount, "%s for %.2f s",
                 is_dropped(header) ? "dropped" : "no events",
                 seconds_between(header->t_start, header->t_end));
    else if (self->boxes && is_dropped(&self->boxes->header))
        snprintf(amount, sizeof amount, "boxes dropped");
    else if (!self->cutter.windower)
        *amount = '\0';
    else
        snprintf(amount, sizeof amount, "%lld event%s", (long long)header->count,
                 header->count == 1 ? "" : "s");
    panel_caption(frame, &self->panel, time, amount);
}

static bool take(void *state, LoomNode *node, const LoomMessage *window, LoomError *error)
{
    (void)node;
    PictureWriter *self = state;
    const LoomHeader *header = &window->header;
    if (!self->begun || header->t_start < self->t_first)
        self->t_first = header->t_start;
    self->begun = true;
    LoomEvents events = self->cutter.windower ? loom_events(window) : (LoomEvents){0};
    bool has_frame = !self->cutter.windower && window->data;
    size_t box_count = self->boxes && self->boxes->data ? (size_t)self->boxes->header.count : 0;
    /* The screen keeps its last picture through dropped windows, where it would flicker. */
    bool whole = !is_dropped(header) && !(self->boxes && is_dropped(&self->boxes->header));
    const Picture *frame =
        self->path || whole
            ? picture_file_next(self->file, header, !has_frame && events.count + box_count == 0)
            : NULL;
    if (!frame)
        return true;
    picture_fill(frame, (Area){0, 0, frame->width, frame->height}, COLOUR_FRAME, 1);
    if (has_frame)
        panel_frame(frame, &self->panel, window->data, self->frame_channels);
    else if (!panel_events(frame, &self->panel, &events, error))
        return false;
    if (box_count)
        panel_boxes(frame, &self->panel, self->boxes->data, box_count, header->to_sensor,
                    self->box_stream.classes);
    caption(self, frame, header);
    return picture_file_add(self->file, error);
}

static bool open_file(PictureWriter *self, int64_t window_us, LoomError *error)
{
    int width = self->panel.width, height = self->panel.height;
    self->file =
        self->path
            ? picture_file_create(self->path, width, height, window_us, self->playback, error)
            : picture_file_show(self->title ? self->title : "", width, height, error);
    return self->file;
}

/* The length that gives each frame of the video a window of its own. */
static int64_t window_for(Playback playback, int64_t usual_us)
{
    double frame_us = playback.fps > 0 ? 1e6 / playback.fps : (double)usual_us;
    return llround(fmin(fmax(frame_us * (playback.speed > 0 ? playback.speed : 1), 1), 3600e6));
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)outputs;
    PictureWriter *self = state;
    self->box_stream = inputs[BOXES];
    self->panel = panel_for((LoomSensor){inputs->width, inputs->height}, SIDE);
    self->panel.view = inputs->view;
    if (inputs->kind == LOOM_FRAME) {
        self->frame_channels = inputs->channels;
        if (!inputs->channels)
            return loom_fail(error, "the recording has no frames");
        return open_file(self, inputs->window_us, error);
    }
    if (inputs[BOXES].kind &&
        (!inputs[EVENTS].window_us || inputs[EVENTS].window_us != inputs[BOXES].window_us))
        return loom_fail(error, "events and boxes must be of the same windows; take the events "
                                "from the node that cut them, such as the histogram");
    if (!loom_given(node, "window"))
        self->cutter.rule.window_us = window_for(self->playback, self->cutter.rule.window_us);
    return loom_cutter_start(&self->cutter, node, &inputs[EVENTS], NULL, 0, take, error) &&
           open_file(self, windower_window_us(self->cutter.windower), error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    PictureWriter *self = state;
    self->boxes = &inputs[BOXES];
    bool pushed = self->cutter.windower ? loom_cutter_process(self, node, &inputs[EVENTS], error)
                                        : !inputs->header.count || take(self, node, inputs, error);
    self->boxes = NULL;
    return pushed;
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    PictureWriter *self = state;
    return (!self->cutter.windower || loom_cutter_finish(self, node, error)) &&
           picture_file_commit(self->file, error);
}

static void stop(void *state)
{
    PictureWriter *self = state;
    loom_cutter_stop(self);
    picture_file_close(self->file);
}

static const LoomPort inputs[] = {
    {.name = "events",
     .kinds = LOOM_EVENTS | LOOM_FRAME,
     .about = "a stream, windows that are already cut, or frames instead"},
    {.name = "boxes", .kinds = LOOM_BOXES, .about = "of the same windows", .optional = true},
    {0},
};

LOOM_NODE(picture_writer, PictureWriter,
          .about = "Draws events or frames, and labelled boxes, to a PNG, GIF or MP4.",
          .inputs = inputs, .options = options, .traits = LOOM_SEES_BLANKS, .start = start,
          .process = process, .finish = finish, .stop = stop);

LOOM_NODE(viewer, PictureWriter,
          .about = "Shows events or frames, and labelled boxes, on the screen through ffplay.",
          .inputs = inputs, .options = viewer_options, .traits = LOOM_SEES_BLANKS, .start = start,
          .process = process, .finish = finish, .stop = stop);
