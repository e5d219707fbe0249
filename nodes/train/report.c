/* A page about a training or a scoring: its metrics, its curves and a few of its windows. */
#include <evloom/node.h>

#include <math.h>
#include <string.h>

#include "data/cost.h"
#include "report/confusion.h"
#include "report/cost_table.h"
#include "report/metrics.h"
#include "report/view.h"
#include "runtime/actor/actor.h"

enum {
    LABELS,
    BOXES,
    VIEW,
    FRAMES,
    PORTS,
};

enum {
    EXAMPLES = 8
};

#define FAINT 0.25F

typedef struct {
    uint64_t lot; /* the windows with the lowest are shown; 0 in a free place */
    LoomMessage inputs[PORTS];
} Example;

typedef struct {
    const char *path, *title;
    OutputFile *file;
    LoomStream streams[PORTS];
    Example examples[EXAMPLES];
    uint64_t windows; /* of the validation in hand */
} ReportNode;

static const LoomOption options[] = {
    LOOM_OUTPUT(ReportNode, path, "path", NULL, "where the page goes", .extensions = ".html"),
    LOOM_TEXT(ReportNode, title, "title", "evloom", "its heading", .unbound = true),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *inputs, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    ReportNode *self = state;
    memcpy(self->streams, inputs, sizeof self->streams);
    self->file = output_file_open(self->path, error);
    return self->file;
}

static void forget(Example *example)
{
    for (int port = 0; port < PORTS; port++)
        loom_message_drop(&example->inputs[port]);
    example->lot = 0;
}

/* Every validation draws the same lots, and so shows the same windows. */
static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    (void)node;
    (void)error;
    ReportNode *self = state;
    if (inputs->header.flags & LOOM_TRAINING || !inputs[VIEW].data)
        return true;
    Example *worst = self->examples;
    for (Example *example = self->examples; example < self->examples + EXAMPLES; example++) {
        if (!self->windows)
            forget(example);
        if (worst->lot && (!example->lot || example->lot > worst->lot))
            worst = example;
    }
    uint64_t lot = loom_random(0, self->windows) | 1;
    self->windows = inputs->header.flags & LOOM_STEP_END ? 0 : self->windows + 1;
    if (worst->lot && lot > worst->lot)
        return true;
    forget(worst);
    worst->lot = lot;
    for (int port = 0; port < PORTS; port++)
        worst->inputs[port] = loom_message_keep(&inputs[port]);
    return true;
}

/* A frame with its labels, beside its events with the detections. */
static bool write_pair(const ReportNode *self, const Example *example, Page *page,
                       NamedBoxes labels, NamedBoxes found, LoomError *error)
{
    LoomMessage events = example->inputs[VIEW];
    events.header.t_end = example->inputs[FRAMES].header.t_end;
    return page_view(page, &self->streams[FRAMES], &example->inputs[FRAMES], labels,
                     (NamedBoxes){0}, error) &&
           page_view(page, &self->streams[VIEW], &events, (NamedBoxes){0}, found, error);
}

static bool write_examples(const ReportNode *self, Page *page, LoomError *error)
{
    if (!self->examples->lot)
        return true;
    bool paired = self->streams[FRAMES].channels;
    fprintf(page->html,
            "<h2>Sample detections</h2>\n<p>%s are dashed and green; detections that score 0.25 or "
            "more are orange, with "
            "their scores.</p>\n<div class=\"grid %s\">\n",
            paired ? "The teacher's boxes" : "Labels", paired ? "pairs" : "small");
    for (const Example *example = self->examples; example < self->examples + EXAMPLES; example++) {
        NamedBoxes labels = {boxes_of(&example->inputs[LABELS]), self->streams[LABELS].classes};
        NamedBoxes found = {boxes_of(&example->inputs[BOXES]), self->streams[BOXES].classes};
        while (found.boxes.count && found.boxes.boxes[found.boxes.count - 1].score < FAINT)
            found.boxes.count--;
        if (example->lot && !(paired ? write_pair(self, example, page, labels, found, error)
                                     : page_view(page, &self->streams[VIEW], &example->inputs[VIEW],
                                                 labels, found, error)))
            return false;
    }
    fputs("</div>\n", page->html);
    return true;
}

static void write_progress(Page *page, const LoomHistory *history, int64_t steps)
{
    double reached = 0, validated = 0;
    for (size_t i = 0; i < history->count; i++) {
        const LoomCurve *curve = &history->curves[i];
        double *last = curve->validation ? &validated : &reached;
        *last = fmax(*last, curve->points[curve->count - 1].step);
    }
    fprintf(page->html, "<p>Trained for %.0f of %lld steps.", fmax(reached, validated),
            (long long)steps);
    if (validated > 0)
        fprintf(page->html, " Figures and samples are those of the validation at step %.0f.",
                validated);
    fputs("</p>\n", page->html);
}

/* The metrics but for costs and those of a confusion matrix. */
static bool select_metrics(LoomNode *node, const LoomHistory *all, LoomHistory *metrics,
                           LoomError *error)
{
    LoomCurve *curves = loom_alloc(node, all->count * sizeof *curves, error);
    *metrics = (LoomHistory){.curves = curves};
    for (size_t i = 0; curves && i < all->count; i++)
        if (!is_confusion_metric(&all->curves[i]) && !is_cost_metric(all->curves[i].name))
            curves[metrics->count++] = all->curves[i];
    return curves;
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    ReportNode *self = state;
    LoomHistory all, history;
    Page page;
    if (!loom_history(node, &all, error) || !select_metrics(node, &all, &history, error) ||
        !page_open(&page, self->title, error))
        return false;
    int64_t steps = loom_round(node).steps;
    if (steps)
        write_progress(&page, &history, steps);
    page_metrics(&page, &history);
    page_confusion(&page, &all, self->streams[LABELS].classes);
    page_costs(&page, actor_plan(node), &all);
    if (steps) {
        fputs("<h2>Curves</h2>\n", page.html);
        page_curves(&page, &history);
    }
    bool written = write_examples(self, &page, error) && page_commit(&page, self->file, error);
    page_close(&page);
    return written;
}

static void stop(void *state)
{
    ReportNode *self = state;
    for (int i = 0; i < EXAMPLES; i++)
        forget(&self->examples[i]);
    output_file_close(self->file);
}

static const LoomPort inputs[] = {
    {.name = "labels", .kinds = LOOM_BOXES, .about = "the truth"},
    {.name = "boxes", .kinds = LOOM_BOXES, .about = "the detections", .optional = true},
    {.name = "view",
     .kinds = LOOM_COUNTS | LOOM_TENSOR,
     .about = "the model's input",
     .optional = true},
    {.name = "frames",
     .kinds = LOOM_FRAME,
     .about = "shown beside the view, with a teacher's boxes as the labels",
     .optional = true},
    {0},
};

LOOM_NODE(report, ReportNode,
          .about = "Writes one HTML page with every metric of the run, and sample detections.",
          .inputs = inputs, .options = options, .start = start, .process = process,
          .finish = finish, .stop = stop);
