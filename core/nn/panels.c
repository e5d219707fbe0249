#include "nn/panels.h"

#include <string.h>

#include "base/cores.h"
#include "nn/kernels/channelwise.h"

/* Below this many weights, waking another core costs more than it saves. */
enum {
    SPLIT_WEIGHTS = 1 << 16
};

typedef struct {
    const Geometry *geometry;
    Packing packing;
    float *weights, *panels;
    size_t parts;
} Job;

static int columns_of(const Job *job)
{
    return job->packing.turned ? job->geometry->inputs : job->geometry->outputs;
}

static void for_panels(Job *job, void (*work)(void *context, size_t panel))
{
    size_t count = panel_count(columns_of(job));
    if (fan_in(job->geometry) * job->geometry->outputs >= SPLIT_WEIGHTS)
        cores_split(count, work, job);
    else
        for (size_t panel = 0; panel < count; panel++)
            work(job, panel);
}

/* A cache line of columns at a time, so that the weights are read in few enough streams. */
static void pack_panel(void *context, size_t panel)
{
    const Job *job = context;
    const Geometry *geometry = job->geometry;
    Taps across = job->packing.across;
    Taps down = job->packing.down;
    bool turned = job->packing.turned;
    size_t taps = (size_t)geometry->size * geometry->size;
    size_t channels = (size_t)(turned ? geometry->outputs : geometry->inputs);
    size_t channel_pitch = turned ? fan_in(geometry) : taps;
    size_t column_pitch = turned ? taps : fan_in(geometry);
    size_t columns = (size_t)panel_columns(columns_of(job), panel);
    size_t width = panel_width(columns_of(job), panel);
    size_t rows = channels * across.count * down.count;
    float *values = job->panels + panel * PANEL * rows;
    if (columns < width)
        memset(values, 0, rows * width * sizeof *values);
    for (size_t first = 0; first < columns; first += PANEL_UNIT)
        for (size_t channel = 0; channel < channels; channel++) {
            const float *filter =
                job->weights + (panel * PANEL + first) * column_pitch + channel * channel_pitch;
            float *to = values + channel * width + first;
            size_t count = MIN(columns - first, PANEL_UNIT);
            for (int y = 0; y < down.count; y++)
                for (int x = 0; x < across.count; x++, to += channels * width) {
                    int tap = (down.first + y * down.step) * geometry->size + across.first +
                              x * across.step;
                    for (size_t column = 0; column < count; column++)
                        to[column] = filter[column * column_pitch + tap];
                }
        }
}

void panels_pack(const Geometry *geometry, Packing packing, const float *weights, float *panels)
{
    for_panels(&(Job){geometry, packing, (float *)weights, .panels = panels}, pack_panel);
}

static void add_panel(void *context, size_t panel)
{
    const Job *job = context;
    Geometry own = *job->geometry;
    size_t rows = fan_in(&own);
    size_t width = panel_width(own.outputs, panel);
    float *values = job->panels + panel * PANEL * rows;
    for (size_t part = 1; part < job->parts; part++)
        PICK_KERNELS(channelwise)
            ->add(rows * width, values + part * panels_floats(rows, own.outputs), values);
    own.outputs = panel_columns(own.outputs, panel);
    weights_add_matrix(&own, job->weights + panel * PANEL * rows, values, width);
}

void panels_add_gradient(const Geometry *geometry, size_t parts, float *panels, float *weights)
{
    for_panels(&(Job){geometry, .weights = weights, .panels = panels, .parts = parts}, add_panel);
}
