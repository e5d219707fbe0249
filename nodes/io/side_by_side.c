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
    {0},
};

static Panel placed(Panel panel, int place)
{
    panel.x = GAP + place % COLUMNS * (panel.width + GAP);
    panel.y = GAP + place / COLUMNS * (panel.height + GAP);
    return panel;
}

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    SideBySide *self = state;
    if (!inputs->window_us)
        return loom_fail(error, "the events must be cut into windows; put a window node first");
    const Panel cell = panel_for((LoomSensor){inputs->width, inputs->height}, SIDE);
    const char *label = self->labels ? self->labels : "";
    for (int port = 0; port < STREAMS; port++) {
        int length = (int)strcspn(label, ",");
        if (inputs[port].kind) {
            if (inputs[port].width != inputs->width || inputs[port].height != inputs->height)
                return loom_fail(error,
                                 "the inputs must have one size, and \"%.*s\" is %dx%d, not %dx%d",
                                 length, label, inputs[port].width, inputs[port].height,
                                 inputs->width, inputs->height);
            View *view = &self->views[self->view_count];
            *view = (View){.port = port, .panel = placed(cell, self->view_count++)};
            snprintf(view->label, sizeof view->label, "%.*s", length, label);
        }
        label += length + (label[length] == ',');
    }
    Panel last = placed(cell, self->view_count);
    self->summary = (Area){last.x, last.y, last.width, last.height};
    self->still = has_extension(self->path, ".png");
    int columns = MIN(self->view_count + 1, COLUMNS);
    self->file = picture_file_create(self->path, GAP + columns * (cell.width + GAP),
                                     last.y + last.height + GAP, inputs->window_us, error);
    return self->file;
}

static void describe(char *text, size_t room, int64_t count, int64_t all)
{
    snprintf(text, room, "%lld  (%.1f%%)", (long long)count,
             100 * (double)count / (double)MAX(all, 1));
}

static void draw_summary(const SideBySide *self, const Picture *frame)
{
    const int height = MIN(self->views->panel.text_height, self->summary.height / 11);
    Area line = {self->summary.x + height, self->summary.y + height / 2,
                 self->summary.width - 2 * height, height};
    picture_text(frame, line, self->still ? "Kept in all" : "Kept so far", COLOUR_TEXT);
    for (const View *view = self->views; view < self->views + self->view_count; view++) {
        char amount[64];
        describe(amount, sizeof amount, view->total, self->views->total);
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
        describe(amount, sizeof amount, (int64_t)events.count, all);
        panel_caption(frame, &view->panel, view->label, amount);
    }
    draw_summary(self, frame);
    return picture_file_add(self->file, error);
}

/* A blank stands for many windows, of which the file takes the first few. */
static bool add_frames(const SideBySide *self, const LoomMessage *windows, LoomError *error)
{
    for (int64_t i = 0; i < MAX(windows->header.windows, 1); i++) {
        const Picture *frame = picture_file_next(self->file, !loom_events(windows).count);
        if (!frame)
            break;
        if (!draw(self, frame, windows, error))
            return false;
    }
    return true;
}

static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)node;
    SideBySide *self = state;
    bool busiest = self->still && loom_events(inputs).count > loom_events(self->busiest).count;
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

#define THINNED(port)                                                                              \
    {                                                                                              \
        .name = (port), .kinds = LOOM_EVENTS, .about = "the same windows, thinned",                \
        .optional = true                                                                           \
    }

static const LoomPort inputs[] = {
    {.name = "all", .kinds = LOOM_EVENTS, .about = "windows, with which the others are compared"},
    THINNED("a"),
    THINNED("b"),
    THINNED("c"),
    THINNED("d"),
    THINNED("e"),
    THINNED("f"),
    {0},
};

LOOM_NODE(side_by_side, SideBySide,
          .about = "Draws a stream beside up to six thinned ones, with what each has kept.",
          .inputs = inputs, .options = options, .traits = LOOM_SEES_BLANKS, .start = start,
          .process = process, .finish = finish, .stop = stop);
