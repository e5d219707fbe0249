#include <cJSON.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cores.h"
#include "base/numbers.h"
#include "command.h"
#include "formats/recording.h"
#include "graph/options.h"
#include "report/event_rate.h"

enum {
    BATCH = 2048
};

typedef struct {
    RecordingOptions reading;
    const char *plot;
} Settings;

typedef struct {
    int64_t events, on;
    int64_t t_first, t_last, t_min, t_max;
    EventRate *rate; /* or NULL */
} Totals;

static bool apply_settings(TextList texts, Settings *settings, LoomError *error)
{
    static const LoomOption options[] = {
        RECORDING_OPTIONS(Settings),
        TOPICS_OPTION(Settings),
        LOOM_OUTPUT(Settings, plot, "plot", "", "the event rate", .extensions = ".png"),
        {0}};
    static const LoomNodeType type = {.name = "info", .options = options};
    if (!settings_check(texts, error))
        return false;
    for (size_t i = 0; i < texts.count; i++) {
        const char *text = texts.items[i], *equals = strchr(text, '=');
        char name[OPTION_TEXT_BYTES];
        snprintf(name, sizeof name, "%.*s", (int)(equals - text), text);
        int index = option_find(&type, name, error);
        if (index < 0 || !option_parse(&options[index], equals + 1, settings, error))
            return loom_fail_in(error, "%.200s", text);
    }
    return true;
}

static int64_t count_on(const LoomEvents *events)
{
    int64_t on = 0;
    size_t i = 0;
    for (; i + 128 <= events->count; i += 128) {
        uint8_t part = 0; /* a loop of constant length becomes vector code */
        for (size_t j = 0; j < 128; j++)
            part += events->p[i + j];
        on += part;
    }
    for (; i < events->count; i++)
        on += events->p[i];
    return on;
}

static bool add_batches(Recording *recording, Totals *totals, LoomError *error)
{
    _Alignas(64) int64_t t[BATCH];
    _Alignas(64) uint16_t x[BATCH], y[BATCH];
    _Alignas(64) uint8_t p[BATCH];
    RecordingBatch batch = {.events = {0, t, x, y, p}};
    while (recording_read(recording, &batch, BATCH, error)) {
        if (!batch.events.count)
            return true;
        if (!totals->events)
            totals->t_first = totals->t_min = totals->t_max = t[0];
        totals->t_last = t[batch.events.count - 1];
        totals->t_min = MIN(totals->t_min, batch.t_min);
        totals->t_max = MAX(totals->t_max, batch.t_max);
        totals->events += (int64_t)batch.events.count;
        totals->on += count_on(&batch.events);
        if (totals->rate)
            event_rate_add(totals->rate, &batch.events, batch.t_min, batch.t_max);
    }
    return false;
}

/* Compressed formats borrow idle cores. */
static bool add_up(Recording *recording, Totals *totals, LoomError *error)
{
    Cores *cores = cores_new(cores_available(), error);
    if (!cores)
        return false;
    cores_take(cores);
    bool added = add_batches(recording, totals, error);
    cores_give(cores);
    cores_free(cores);
    return added;
}

/* cJSON's own numbers are doubles, which it prints with an exponent from 15 digits on. */
static void add_integer(cJSON *object, const char *name, int64_t value, bool known)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    cJSON_AddRawToObject(object, name, known ? text : "null");
}

static cJSON *calibration_json(const LoomCameraInfo *camera)
{
    if (!camera->size.width)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    add_integer(object, "width", camera->size.width, true);
    add_integer(object, "height", camera->size.height, true);
    cJSON_AddStringToObject(object, "distortion_model", camera->model);
    cJSON_AddItemToObject(object, "d",
                          cJSON_CreateDoubleArray(camera->distortion, camera->distortion_count));
    cJSON_AddItemToObject(object, "k", cJSON_CreateDoubleArray(camera->k, COUNT_OF(camera->k)));
    cJSON_AddItemToObject(object, "r", cJSON_CreateDoubleArray(camera->r, COUNT_OF(camera->r)));
    cJSON_AddItemToObject(object, "p", cJSON_CreateDoubleArray(camera->p, COUNT_OF(camera->p)));
    return object;
}

static bool print_json(const RecordingFacts *facts, const Totals *totals, LoomError *error)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "format", facts->format);
    cJSON_AddStringToObject(object, "compression",
                            facts->compression ? facts->compression : "none");
    add_integer(object, "width", facts->sensor.width, true);
    add_integer(object, "height", facts->sensor.height, true);
    cJSON_AddBoolToObject(object, "size_from_events", facts->sensor_measured);
    add_integer(object, "events", totals->events, true);
    add_integer(object, "on", totals->on, true);
    add_integer(object, "t_first", totals->t_first, totals->events);
    add_integer(object, "t_last", totals->t_last, totals->events);
    add_integer(object, "time_shift", facts->time_shift, true);
    add_integer(object, "frames", facts->frames, true);
    add_integer(object, "triggers", facts->triggers, true);
    add_integer(object, "imu_samples", facts->imu_samples, true);
    add_integer(object, "outside", facts->outside, true);
    cJSON_AddBoolToObject(object, "truncated", facts->truncated);
    cJSON *streams = cJSON_AddArrayToObject(object, "streams");
    for (int i = 0; streams && i < facts->stream_count; i++)
        cJSON_AddItemToArray(streams, cJSON_CreateString(facts->stream_names[i]));
    cJSON *topics = cJSON_AddArrayToObject(object, "topics");
    for (size_t i = 0; topics && i < COUNT_OF(facts->topics); i++)
        if (facts->topics[i])
            cJSON_AddItemToArray(topics, cJSON_CreateString(facts->topics[i]));
    cJSON_AddItemToObject(object, "camera_info", calibration_json(&facts->calibration));
    char *text = cJSON_PrintUnformatted(object);
    bool printed = text && puts(text) >= 0;
    cJSON_free(text);
    cJSON_Delete(object);
    return printed || loom_fail(error, "cannot write to standard output");
}

static void print_count(const char *name, int64_t count)
{
    if (count)
        printf("%-9s %" PRId64 "\n", name, count);
}

static void print_summary(const RecordingFacts *facts, const Totals *totals)
{
    printf("format    %s%s%s\n", facts->format, facts->compression ? ", " : "",
           facts->compression ? facts->compression : "");
    printf("sensor    %dx%d%s\n", facts->sensor.width, facts->sensor.height,
           facts->sensor_measured ? " (not stated; found from the events)" : "");
    printf("events    %" PRId64 " (%" PRId64 " ON, %" PRId64 " OFF)\n", totals->events, totals->on,
           totals->events - totals->on);
    double seconds = 1e-6 * (double)(totals->t_max - totals->t_min);
    if (totals->events)
        printf("duration  %.6f s (t from %" PRId64 " to %" PRId64 " us)\n", seconds,
               totals->t_first, totals->t_last);
    if (seconds > 0) {
        double rate = (double)totals->events / seconds;
        bool millions = rate >= 1e6;
        printf("rate      %.*f%s events/s\n", millions ? 2 : 0, millions ? rate / 1e6 : rate,
               millions ? " million" : "");
    }
    if (facts->time_shift)
        printf("shift     %" PRId64 " us, which Metavision subtracts and evloom does not\n",
               facts->time_shift);
    print_count("frames", facts->frames);
    print_count("triggers", facts->triggers);
    print_count("IMU", facts->imu_samples);
    print_count("outside", facts->outside);
    for (int i = 0; i < facts->stream_count; i++)
        printf("stream %d  %s%s\n", i, facts->stream_names[i],
               i == facts->stream && facts->stream_count > 1 ? " (described above)" : "");
    for (size_t i = 0; i < COUNT_OF(facts->topics); i++)
        if (facts->topics[i])
            printf("topic     %s\n", facts->topics[i]);
    const LoomCameraInfo *camera = &facts->calibration;
    if (camera->size.width)
        printf("camera    %s, fx %g, fy %g, cx %g, cy %g\n", camera->model, camera->k[0],
               camera->k[4], camera->k[2], camera->k[5]);
}

static bool plot_rate(const EventRate *rate, const char *path, bool beside_json, LoomError *error)
{
    if (strcmp(path, "-") == 0) {
        event_rate_print(rate, beside_json ? stderr : stdout);
        return true;
    }
    Picture picture;
    OutputFile *file =
        event_rate_draw(rate, &picture, error) ? output_file_open(path, error) : NULL;
    bool written =
        file && picture_write_png(&picture, file, error) && output_file_commit(file, error);
    output_file_close(file);
    picture_free(&picture);
    return written;
}

static Exit info(const Call *call)
{
    LoomError error;
    Settings settings = {.reading = {.keep_outside = true, .size_optional = true}};
    if (!apply_settings(call->request.settings, &settings, &error))
        return fail_with(EXIT_WRONG_CALL, &error);
    const char *path = call->arguments.items[0];
    Recording *recording = recording_open(path, &settings.reading, &error);
    EventRate rate = {0};
    Totals totals = {.rate = settings.plot ? &rate : NULL};
    bool done = recording && add_up(recording, &totals, &error);
    if (done) {
        const RecordingFacts *facts = recording_facts(recording);
        if (facts->truncated)
            fprintf(stderr, "evloom: warning: %s is truncated; its whole events were read\n", path);
        if (facts->unit_note)
            fprintf(stderr, "%s: %s\n", path, facts->unit_note);
        if (facts->pixels_rounded)
            fprintf(stderr, "%s: x and y have fractions, and are rounded to the nearest pixel\n",
                    path);
        if (call->flags & FLAG_JSON)
            done = print_json(facts, &totals, &error);
        else
            print_summary(facts, &totals);
        if (done && settings.plot)
            done = plot_rate(&rate, settings.plot, call->flags & FLAG_JSON, &error);
    }
    recording_close(recording);
    return done ? EXIT_DONE : fail_with(EXIT_FAILED, &error);
}

const Command command_info = {
    .name = "info",
    .usage = "FILE [NAME=VALUE...]",
    .about = "describe a recording",
    .help = "Reads the whole recording, whose format it finds from the content, and gives its\n"
            "sensor, events, duration, rate, frames and streams; `-` is standard input. NAME is\n"
            "sensor, stream, topics, columns or time_unit; see `evloom nodes event_reader`.\n"
            "plot=FILE.png draws the event rate over time, and plot=- prints it.\n\n"
            "  evloom info street.raw plot=-\n"
            "  evloom info stereo.aedat4 stream=1 --json\n",
    .required = 1,
    .takes_settings = true,
    .flags = FLAG_JSON,
    .run = info,
};
