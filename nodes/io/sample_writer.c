/* Writes IMU samples or triggers as CSV. */
#include <evloom/node.h>

#include <inttypes.h>
#include <math.h>

#include "base/output_file.h"

typedef struct {
    const char *path;
    OutputFile *file;
    bool imu, any;
} SampleWriter;

static const LoomOption options[] = {
    LOOM_OUTPUT(SampleWriter, path, "path", NULL, "a table; - is standard output",
                .extensions = ".csv"),
    {0},
};

static bool start(void *state, LoomNode *node, const LoomStream *input, LoomStream *outputs,
                  LoomError *error)
{
    (void)node;
    (void)outputs;
    SampleWriter *self = state;
    self->imu = input->kind == LOOM_IMU;
    self->file = output_file_open(self->path, error);
    return self->file && output_file_printf(self->file, error, "%s\n",
                                            self->imu ? "t,ax,ay,az,gx,gy,gz,mx,my,mz,temperature"
                                                      : "t,channel,kind");
}

/* printf would give some as -nan. */
static double tidy(double value)
{
    return isnan(value) ? NAN : value;
}

static bool write_vector(OutputFile *file, const double *vector, LoomError *error)
{
    return output_file_printf(file, error, ",%.9g,%.9g,%.9g", tidy(vector[0]), tidy(vector[1]),
                              tidy(vector[2]));
}

static bool write_imu(OutputFile *file, const LoomImu *sample, LoomError *error)
{
    return output_file_printf(file, error, "%" PRId64, sample->t) &&
           write_vector(file, sample->acceleration, error) &&
           write_vector(file, sample->rotation, error) &&
           write_vector(file, sample->magnetic, error) &&
           output_file_printf(file, error, ",%.9g\n", tidy(sample->temperature));
}

static bool write_trigger(OutputFile *file, const LoomTrigger *trigger, LoomError *error)
{
    return output_file_printf(file, error, "%" PRId64 ",%d,%d\n", trigger->t, trigger->channel,
                              trigger->kind);
}

static bool process(void *state, LoomNode *node, const LoomMessage *input, LoomError *error)
{
    (void)node;
    SampleWriter *self = state;
    self->any |= input->header.count > 0;
    for (int64_t i = 0; i < input->header.count; i++)
        if (self->imu ? !write_imu(self->file, (const LoomImu *)input->data + i, error)
                      : !write_trigger(self->file, (const LoomTrigger *)input->data + i, error))
            return false;
    return output_file_pass_on(self->file, error);
}

static bool finish(void *state, LoomNode *node, LoomError *error)
{
    SampleWriter *self = state;
    if (!self->any)
        loom_warn(node, "there were no %s", self->imu ? "IMU samples" : "triggers");
    return output_file_commit(self->file, error);
}

static void stop(void *state)
{
    output_file_close(((SampleWriter *)state)->file);
}

static const LoomPort inputs[] = {
    {.name = "samples", .kinds = LOOM_IMU | LOOM_TRIGGERS, .about = "a row for each"},
    {0},
};

LOOM_NODE(sample_writer, SampleWriter, .about = "Writes IMU samples or triggers as CSV.",
          .inputs = inputs, .options = options, .start = start, .process = process,
          .finish = finish, .stop = stop);
