/* Shows the same windows of several event streams next to each other, with what each has kept. */
#include <evloom/node.h>

#include <stdio.h>
#include <string.h>

#include "base/extension.h"
#include "base/numbers.h"
#include "picture/panel.h"
#include "picture/picture_file.h"

enum {
    STREAMS = 7,
    COLUMNS = 4,
    SIDE = 480,
    GAP = 6,
};

typedef struct {
    int port;
    char label[48];
    Panel panel;
    int64_t total;
} View;

typedef struct {
    const char *path, *labels;
    bool kept;
    Playback playback;
    bool still; /* a picture of the busiest window, rather than a video of all */
    View views[STREAMS];
    int view_count;
    Area summary;
    LoomMessage busiest[STREAMS];
    PictureFile *file;
} SideBySide;

static const LoomOption options[] = {
    LOOM_OUTPUT(SideBySide, path, "path", NULL,
                "a video with a frame for each window, or a PNG of the busiest one",
                .extensions = PICTURE_EXTENSIONS),
    LOOM_TEXT(SideBySide, labels, "labels", "all,a,b,c,d,e,f",
              "a name for each input, between commas"),
    LOOM_SWITCH(SideBySide, kept, "kept", "true",
                "show each input as a fraction of the first; false suits separate cameras"),
    PLAYBACK_OPTIONS(SideBySide),
    {0},
};

/* Returns the size that every view fits. */
static Area make_views(SideBySide *self, const LoomStream *inputs)
{
    Area cell = {0};
    const char *label = self->labels ? self->labels : "";
    for (int port = 0; port < STREAMS; port++) {
        int length = (int)strcspn(label, ",");
        if (inputs[port].kind) {
            View *view = &self->views[self->view_count++];
            LoomSensor grid = {inputs[port].width, inputs[port].height};
            *view = (View){.port = port, .panel = panel_for(grid, SIDE)};
            snprintf(view->label, sizeof view->label, "%.*s", length, label);
            cell.width = MAX(cell.width, view->panel.width);
            cell.height = MAX(cell.height, view->panel.height);
        }
        label += length + (label[length] == ',');
    }
    return cell;
}

static Area placed(Area cell, int place)
{
    cell.x = GAP + place % COLUMNS * (cell.width + GAP);
    cell.y = GAP + place / COLUMNS * (cell.height + GAP);
    return cell;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    SideBySide *self = state;
    if (!inputs->window_us)
        return loom_fail(error, "the events must be cut into windows; put a window node first");
    const Area cell = make_views(self, inputs);
    for (int i = 0; i < self->view_count; i++) {
        self->views[i].panel.x = placed(cell, i).x;
        self->views[i].panel.y = placed(cell, i).y;
    }
    self->summary = placed(cell, self->view_count);
    self->still = has_extension(self->path, ".png");
    int cells = self->view_count + self->kept;
    self->file = picture_file_create(self->path, GAP + MIN(cells, COLUMNS) * (cell.width + GAP),
                                     GAP + DIVIDE_UP(cells, COLUMNS) * (cell.height + GAP),
                                     inputs->window_us, self->playback, error);
    return self->file;
}

static void describe(const SideBySide *self, char *text, size_t room, int64_t count, int64_t all)
{
    if (self->kept)
        snprintf(text, room, "%lld  (%.1f%%)", (long long)count,
                 100 * (double)count / (double)MAX(all, 1));
    else
        snprintf(text, room, "%lld event%s", (long long)count, count == 1 ? "" : "s");
}

static size_t count_events(const SideBySide *self, const LoomMessage *windows)
{
    size_t count = 0;
    for (int i = 0; i < (self->kept ? 1 : self->view_count); i++)
        count += loom_events(&windows[self->views[i].port]).count;
    return count;
}

static void draw_summary(const SideBySide *self, const Picture *frame)
{
    const int height = MIN(self->views->panel.text_height, self->summary.height / 11);
    Area line = {self->summary.x + height, self->summary.y + height / 2,
                 self->summary.width - 2 * height, height};
    picture_text(frame, line, self->still ? "Kept in all" : "Kept so far", COLOUR_TEXT);
    for (const View *view = self->views; view < self->views + self->view_count; view++) {
        char amount[64];
        describe(self, amount, sizeof amount, view->total, self->views->total);
        int width = picture_text_width(amount, height);
        line.y += height * 5 / 4;
        picture_text(frame, (Area){line.x, line.y, line.width - width, height}, view->label,
                     COLOUR_TEXT);
        picture_text(frame, (Area){line.x + line.width - width, line.y, width, height}, amount,
                     COLOUR_TEXT);
    }
}

/* `windows` has a message for each input. */
static bool draw(const SideBySide *self, const Picture *frame, const LoomMessage *windows,
                 LoomError *error)
{
    const int64_t all = (int64_t)loom_events(windows).count;
    picture_fill(frame, (Area){0, 0, frame->width, frame->height}, COLOUR_FRAME, 1);
    for (const View *view = self->views; view < self->views + self->view_count; view++) {
        LoomEvents events = loom_events(&windows[view->port]);
        if (!panel_events(frame, &view->panel, &events, error))
            return false;
        char amount[64];
        describe(self, amount, sizeof amount, (int64_t)events.count, all);
        panel_caption(frame, &view->panel, view->label, amount);
    }
    if (self->kept)
        draw_summary(self, frame);
    return picture_file_add(self->file, error);
}

static bool add_frames(const SideBySide *self, const LoomMessage *windows, LoomError *error)
{
    const Picture *frame =
        picture_file_next(self->file, &windows->header, !count_events(self, windows));
    return !frame || draw(self, frame, windows, error);
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)node;
    SideBySide *self = state;
    bool busiest = self->still && count_events(self, inputs) > count_events(self, self->busiest);
    for (View *view = self->views; view < self->views + self->view_count; view++) {
        view->total += (int64_t)loom_events(&inputs[view->port]).count;
        if (busiest) {
            loom_message_drop(&self->busiest[view->port]);
            self->busiest[view->port] = loom_message_keep(&inputs[view->port]);
        }
    }
    return self->still || add_frames(self, inputs, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    (void)node;
    SideBySide *self = state;
    return (!self->still || add_frames(self, self->busiest, error)) &&
           picture_file_commit(self->file, error);
}

static void stop(void *state)
{
    SideBySide *self = state;
    for (int port = 0; port < STREAMS; port++)
        loom_message_drop(&self->busiest[port]);
    picture_file_close(self->file);
}

#define OTHER(port)                                                                                \
    {                                                                                              \
        .name = (port), .kinds = LOOM_EVENTS,                                                      \
        .about = "the same windows, subsampled or of another camera", .optional = true             \
    }

static const LoomPort inputs[] = {
    {.name = "all", .kinds = LOOM_EVENTS, .about = "windows, with which the others are compared"},
    OTHER("a"),
    OTHER("b"),
    OTHER("c"),
    OTHER("d"),
    OTHER("e"),
    OTHER("f"),
    {0},
};

LOOM_NODE(
    side_by_side, SideBySide,
    .about = "Draws up to seven streams side by side: cameras, or what subsamplers have kept.",
    .inputs = inputs, .options = options, .traits = LOOM_SEES_BLANKS, .start = start,
    .process = process, .finish = finish, .stop = stop);
