#include "nn/fold.h"

#include <string.h>

#include "base/cores.h"

enum {
    CHUNK_ROWS = 8
};

typedef struct {
    const Geometry *geometry;
    const ConvolutionPass *pass;
} Job;

/* A window's products: [x][input]. */
static int columns_of(const Geometry *geometry)
{
    return geometry->size * geometry->inputs;
}

bool fold_suits(const Geometry *geometry)
{
    int direct = geometry->size * ROUND_UP(geometry->inputs, PANEL_UNIT);
    return geometry->bins == 1 && geometry->outputs >= PANEL / 2 &&
           3 * ROUND_UP(columns_of(geometry), PANEL_UNIT) <= 2 * direct;
}

/* The filter's rows that meet one row of the input lie together, the last of them first. */
static size_t place_of(const Geometry *geometry, int filter_y)
{
    int place = (geometry->size - 1 - filter_y) / geometry->stride;
    for (int y = 0; y < geometry->size; y++)
        place += y % geometry->stride < filter_y % geometry->stride;
    return (size_t)place;
}

/* Of the weights for that row and the first output, in one panel. */
static size_t offset_of(const Geometry *geometry, size_t panel, int filter_y)
{
    size_t width = panel_width(columns_of(geometry), panel);
    return (panel * PANEL * geometry->size + place_of(geometry, filter_y) * width) *
           geometry->outputs;
}

bool fold_prepare(const Geometry *geometry, const float *weights, Workspace *panels,
                  LoomError *error)
{
    int size = geometry->size;
    size_t bytes =
        sizeof(float) * panels_floats((size_t)size * geometry->outputs, columns_of(geometry));
    float *values = workspace_reserve(panels, bytes, error);
    if (!values)
        return false;
    memset(values, 0, bytes);
    for (int y = 0; y < size; y++)
        for (int column = 0; column < columns_of(geometry); column++) {
            size_t panel = (size_t)column / PANEL, width = panel_width(columns_of(geometry), panel);
            float *to = values + offset_of(geometry, panel, y) + column % PANEL;
            int at = (column % geometry->inputs * size + y) * size + column / geometry->inputs;
            for (size_t output = 0; output < (size_t)geometry->outputs; output++)
                to[output * width] = weights[output * fan_in(geometry) + at];
        }
    return true;
}

/* For a row of windows, summed over the output's rows that see row y. False if none does. */
static bool multiply(const Job *job, size_t image, int y, float *products)
{
    const Geometry *geometry = job->geometry;
    int padded_y = y + padding(geometry), height = output_height(geometry);
    int first = DIVIDE_UP(MAX(padded_y - geometry->size + 1, 0), geometry->stride);
    int end = MIN(padded_y / geometry->stride + 1, height);
    size_t outputs = (size_t)geometry->outputs, windows = (size_t)output_width(geometry);
    for (size_t panel = 0; first < end && panel < panel_count(columns_of(geometry)); panel++) {
        Patches patches = {job->pass->source + (image * height + first) * windows * outputs,
                           windows,
                           {.pitch = outputs},
                           outputs,
                           (size_t)(end - first),
                           windows * outputs};
        size_t weights = offset_of(geometry, panel, padded_y - first * geometry->stride);
        PICK_KERNELS(products)->weigh(&(Weighing){
            patches, job->pass->panels + weights, panel_columns(columns_of(geometry), panel),
            products + panel * PANEL, .spacing.pitch = (size_t)columns_of(geometry)});
    }
    return first < end;
}

static void fold(const Geometry *geometry, const float *products, float *line)
{
    for (int window = 0; window < output_width(geometry);
         window++, products += columns_of(geometry)) {
        int x = window * geometry->stride - padding(geometry);
        size_t inputs = (size_t)geometry->inputs;
        int left = MAX(x, 0), right = MIN(x + geometry->size, geometry->width);
        if (left < right)
            PICK_KERNELS(channelwise)
                ->add((right - left) * inputs, products + (left - x) * inputs,
                      line + left * inputs);
    }
}

static void run_chunk(void *context, size_t chunk, void *products)
{
    const Job *job = context;
    size_t height = (size_t)job->geometry->height;
    size_t floats = (size_t)job->geometry->width * job->geometry->inputs;
    size_t end = MIN((chunk + 1) * CHUNK_ROWS, job->pass->samples * height);
    for (size_t row = chunk * CHUNK_ROWS; row < end; row++) {
        float *line = job->pass->target + row * floats;
        if (!job->pass->finish.addend)
            memset(line, 0, floats * sizeof *line);
        if (multiply(job, row / height, (int)(row % height), products))
            fold(job->geometry, products, line);
    }
}

bool fold_run(const Geometry *geometry, const ConvolutionPass *pass, LoomError *error)
{
    size_t bytes = sizeof(float) * output_width(geometry) * columns_of(geometry);
    return cores_split_with_scratch(DIVIDE_UP(pass->samples * geometry->height, CHUNK_ROWS), bytes,
                                    run_chunk, &(Job){geometry, pass}, error);
}
