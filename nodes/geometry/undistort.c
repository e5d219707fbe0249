/* Moves each event to where an ideal camera would have seen it, by a table of the pixels. */
#include <math.h>
#include <string.h>

#include "formats/calibration.h"
#include "sieve.h"

typedef struct {
    uint16_t x, y;
} Pixel;

typedef struct {
    CalibrationRequest request;
    int model;
    double zoom;
    Sieve sieve;
    LoomLens lens;
    Matrix3 projection;
    Pixel *table;
} Undistort;

#define SHARED_OPTIONS                                                                             \
    LOOM_INPUT(Undistort, request.path, "calibration", NULL,                                       \
               "a file of OpenCV's, Kalibr's or ROS's, or a bag"),                                 \
        LOOM_TEXT(Undistort, request.camera, "camera", "",                                         \
                  "which of its cameras, by name or by number from 0"),                            \
        LOOM_CHOICE(Undistort, model, "model", "auto", "the distortion, if the file does not say", \
                    .choices = "auto|radtan|fisheye"),                                             \
        LOOM_NUMBER(Undistort, zoom, "zoom", "1",                                                  \
                    "multiplies the focal length; under 1 keeps more of the edges", .min = 0.05,   \
                    .max = 20)

static const LoomOption undistort_options[] = {SHARED_OPTIONS, {0}};

static const LoomOption rectify_options[] = {
    SHARED_OPTIONS,
    LOOM_TEXT(Undistort, request.other, "other", "",
              "the pair's other camera; by default 0 goes with 1, and 2 with 3"),
    LOOM_INPUT(Undistort, request.extrinsics, "extrinsics", "",
               "a second file, if R and T are not in the first"),
    {0},
};

static void fill_row(void *state, size_t y)
{
    const Undistort *self = state;
    const LoomSensor size = self->lens.size;
    Pixel *row = self->table + y * (size_t)size.width;
    for (int x = 0; x < size.width; x++) {
        Point to;
        bool inside = lens_undistort(&self->lens, &self->projection, (Point){x, (double)y}, &to) &&
                      to.x > -0.5 && to.x < size.width - 0.5 && to.y > -0.5 &&
                      to.y < size.height - 0.5;
        row[x] = inside ? (Pixel){(uint16_t)lrint(to.x), (uint16_t)lrint(to.y)}
                        : (Pixel){UINT16_MAX, UINT16_MAX};
    }
}

static bool fail_late(LoomError *error)
{
    return loom_fail(error, "a calibration describes the sensor's own pixels; put this node before "
                            "any that crops, turns or scales");
}

static void report_camera(LoomNode *node, const IdealCamera *ideal)
{
    loom_metric(node, "fx", ideal->camera.at[0][0]);
    loom_metric(node, "fy", ideal->camera.at[1][1]);
    loom_metric(node, "cx", ideal->camera.at[0][2]);
    loom_metric(node, "cy", ideal->camera.at[1][2]);
    if (ideal->baseline > 0)
        loom_metric(node, "baseline", ideal->baseline);
}

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *output,
                  LoomError *error)
{
    Undistort *self = state;
    LoomSensor size = input->sensor;
    if (input->width != size.width || input->height != size.height || input->view.transposed ||
        input->view.lens.model)
        return fail_late(error);
    self->request.size = size;
    self->request.model = (LoomLensModel)self->model;
    IdealCamera ideal;
    if (!calibration_read(&self->request, &self->lens, &ideal, error))
        return false;
    ideal.camera.at[0][0] *= self->zoom;
    ideal.camera.at[1][1] *= self->zoom;
    report_camera(node, &ideal);
    self->projection = matrix_product(ideal.camera, ideal.rotation);
    output->view.lens = self->lens;
    memcpy(output->view.projection, self->projection.at, sizeof self->projection.at);
    self->sieve = sieve_for(output);
    self->table = loom_alloc(node, (size_t)size.width * (size_t)size.height * sizeof(Pixel), error);
    if (self->table)
        loom_parallel(node, (size_t)size.height, fill_row, self);
    return self->table;
}

static bool start_rectifying(void *state, LoomNode *node, const LoomStream *input,
                             LoomStream *output, LoomError *error)
{
    ((Undistort *)state)->request.rectifies = true;
    return start(state, node, input, output, error);
}

static void look_up(const void *state, Block *block)
{
    const Undistort *self = state;
    const LoomEvents events = block->events;
    const Pixel *table = self->table;
    const size_t width = (size_t)self->lens.size.width;
    for (size_t i = 0; i < events.count; i++) {
        Pixel pixel = table[events.y[i] * width + events.x[i]];
        block->x[i] = pixel.x;
        block->y[i] = pixel.y;
    }
    sieve_keep_inside(&self->sieve, block);
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    const Undistort *self = state;
    LoomMapping before = input->header.to_sensor;
    if (before.scale_x != 1 || before.scale_y != 1 || before.shift_x != 0 || before.shift_y != 0)
        return fail_late(error);
    LoomMessage output;
    return sieve_events(&self->sieve, node, input, look_up, self, &output, error) &&
           loom_send(node, 0, &output, error);
}

LOOM_NODE(undistort, Undistort, .about = "Removes a lens's distortion.", .inputs = moving_inputs,
          .outputs = moving_outputs, .options = undistort_options, .start = start,
          .process = process);

LOOM_NODE(rectify, Undistort,
          .about = "Undistorts one camera of a stereo pair, and aligns its rows with the other's.",
          .inputs = moving_inputs, .outputs = moving_outputs, .options = rectify_options,
          .start = start_rectifying, .process = process);
