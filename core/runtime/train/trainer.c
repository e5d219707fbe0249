#include "runtime/train/trainer.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fingerprint.h"
#include "base/numbers.h"
#include "base/output_file.h"
#include "datasets/provenance.h"
#include "graph/options.h"
#include "graph/patterns.h"
#include "graph/recall.h"

enum {
    /* A longer training has means of several steps in its history, which so stays small. */
    MAX_POINTS = 2000,
    SMOOTHED_STEPS = 20,
    METRICS_IN_NEWS = 6,
};

static void tell(const Trainer *trainer, const char *text)
{
    if (trainer->settings->on_news)
        trainer->settings->on_news(trainer->settings->context, text);
}

/* The validations of a metric, by its own name or by its label; or NULL. */
static const Curve *find_validated(const Trainer *trainer, const char *name)
{
    const History *history = &trainer->history;
    for (const Curve *curve = history->curves; curve < history->curves + history->count; curve++)
        if (curve->head.validation && (strcmp(curve->head.name, name) == 0 ||
                                       strcmp(history_label(history, curve).text, name) == 0))
            return curve;
    return NULL;
}

/* 1 if more of it is better, else -1. */
static int sign_of(const Curve *curve)
{
    return strcmp(curve->head.name, "loss") == 0 ? -1 : 1;
}

/* It follows from the history alone, and so holds for a resumed run. False without the metric. */
static bool follow_plateaus(Trainer *trainer)
{
    const TrainSettings *train = &trainer->training->settings;
    if (train->schedule.shape != SCHEDULE_PLATEAU)
        return true;
    const Curve *curve = find_validated(trainer, train->watch);
    if (curve)
        trainer->plateau_share =
            plateau_share(&train->schedule, curve->points, (size_t)curve->head.count,
                          train->record == RECORD_BEST ? sign_of(curve) : -sign_of(curve));
    return curve;
}

/* ---- Beginning ---- */

/* An older checkpoint has fewer settings. One of 0.1.0 has not resolved those that say "auto". */
static bool agrees(const Safetensors *checkpoint, const char *key, const char *value)
{
    const char *before = safetensors_metadata(checkpoint, key);
    return !before || strcmp(before, value) == 0 ||
           strncmp(key, PROVENANCE_PREFIX, strlen(PROVENANCE_PREFIX)) == 0 ||
           (strcmp(before, "auto") == 0 && !safetensors_metadata(checkpoint, RECALL_MODEL_KEY));
}

/* Where two lists of nodes begin to differ: at the name of a node. */
static size_t first_difference(const char *ours, const char *theirs)
{
    size_t found = 0;
    for (size_t at = 0; *ours == '{' && ours[at] && ours[at] == theirs[at]; at++)
        found = at && ours[at] == ',' && ours[at - 1] == '}' ? at + 1 : found;
    return found;
}

static bool keep_constant(Trainer *trainer, const char *key, const char *value, LoomError *error)
{
    const Safetensors *checkpoint = trainer->training->stored.checkpoint;
    if (!checkpoint || agrees(checkpoint, key, value) ||
        patterns_match(trainer->training->settings.change, key))
        return records_set(&trainer->records, key, value, error);
    const char *before = safetensors_metadata(checkpoint, key);
    const char *path = safetensors_path(checkpoint), *suffix = strstr(key, STORED_CONTENTS);
    if (suffix)
        return loom_fail(error,
                         "cannot resume: %.*s holds something else than when %.500s was written; "
                         "to go on all the same, give train.change=%s",
                         (int)(suffix - key), key, path, key);
    size_t same = first_difference(value, before);
    return loom_fail(error,
                     "cannot resume with %s=%.250s: %.300s has %.250s; to change it on purpose, "
                     "give train.change=%s",
                     key, *value ? value + same : "none", path, *before ? before + same : "none",
                     key);
}

bool trainer_record(Trainer *trainer, char *text, LoomError *error)
{
    const char *key = strsep(&text, "=");
    return keep_constant(trainer, key, text ? text : "", error);
}

/* The data of a step follows from this number. Files say nothing of it where it is 1. */
static bool record_batches(Trainer *trainer, LoomError *error)
{
    static const char key[] = "train.batches";
    const Safetensors *checkpoint = trainer->training->stored.checkpoint;
    const char *before = checkpoint ? safetensors_metadata(checkpoint, key) : NULL;
    char now[32];
    snprintf(now, sizeof now, "%" PRId64, training_batches(trainer->training));
    if (checkpoint && strcmp(before ? before : "1", now) != 0)
        return loom_fail(error, "cannot resume with ranks times accumulate at %s: %s has %.20s",
                         now, safetensors_path(checkpoint), before ? before : "1");
    return training_batches(trainer->training) == 1 ||
           records_set(&trainer->records, key, now, error);
}

static bool record_settings(Trainer *trainer, LoomError *error)
{
    for (const LoomOption *option = train_type.options; option->name; option++) {
        char key[WIRE_NAME_BYTES], room[OPTION_TEXT_BYTES];
        snprintf(key, sizeof key, "%s.%s", train_type.name, option->name);
        if (option_is_stored(option) &&
            !keep_constant(trainer, key, option_format(option, &trainer->training->settings, room),
                           error))
            return false;
    }
    return true;
}

static bool record_start(Trainer *trainer, LoomError *error)
{
    const char *weights = trainer->training->plan->weights;
    uint64_t fingerprint = 0;
    return (!weights || fingerprint_file(weights, &fingerprint, error)) &&
           keep_constant(trainer, "train.weights" STORED_CONTENTS,
                         weights ? fingerprint_text(fingerprint).text : "", error);
}

static bool record_run(Trainer *trainer, LoomError *error)
{
    const Plan *plan = trainer->training->plan;
    char seed[32];
    snprintf(seed, sizeof seed, "%" PRIu64, plan->seed);
    return keep_constant(trainer, STORED_FORMAT_KEY, STORED_FORMAT, error) &&
           keep_constant(trainer, "train.seed", seed, error) && record_batches(trainer, error) &&
           record_settings(trainer, error) &&
           keep_constant(trainer, RECALL_KEY, plan->recorded ? plan->recorded : "", error) &&
           keep_constant(trainer, RECALL_MODEL_KEY, plan->model ? plan->model : "{}", error) &&
           (trainer->training->rank || record_start(trainer, error));
}

/* An hour's training should not be the way to find out. */
static bool check_writable(const char *path, LoomError *error)
{
    OutputFile *file = output_file_open(path, error);
    output_file_close(file);
    return file;
}

static bool check_unclaimed(const Training *training, LoomError *error)
{
    const TrainSettings *train = &training->settings;
    const Stored *stored = &training->stored;
    bool unasked = !train->overwrite && !stored->checkpoint;
    if (unasked && access(stored->checkpoint_path, F_OK) == 0)
        return loom_fail(error,
                         "%s is from an earlier run; give train.resume=true to continue it, "
                         "train.overwrite=true to replace it, or another output",
                         stored->checkpoint_path);
    if (unasked && access(train->output, F_OK) == 0)
        return loom_fail(error,
                         "%s exists%s; give train.overwrite=true to replace it, or another output",
                         train->output, train->resume ? ", with no checkpoint to resume from" : "");
    return true;
}

static bool check_files(const Training *training, LoomError *error)
{
    return check_unclaimed(training, error) && check_writable(training->settings.output, error) &&
           (!training->settings.log || check_writable(training->settings.log, error));
}

static bool resume(Trainer *trainer, LoomError *error)
{
    const Stored *stored = &trainer->training->stored;
    if (!checkpoint_read_history(stored->checkpoint, &trainer->history, error))
        return false;
    follow_plateaus(trainer);
    char news[64];
    snprintf(news, sizeof news, "resuming after step %" PRId64, stored->first_step);
    tell(trainer, news);
    return true;
}

bool trainer_open(Trainer *trainer, const Training *training, const LoomRunSettings *settings,
                  LoomError *error)
{
    const TrainSettings *train = &training->settings;
    *trainer =
        (Trainer){.training = training, .settings = settings, .step = training->stored.first_step};
    trainer->plateau_share = 1;
    if (train->schedule.shape == SCHEDULE_PLATEAU && !train->validate_every)
        return loom_fail(error, "train: schedule=plateau needs validations; give validate_every");
    trainer->history.period = DIVIDE_UP(train->steps, MAX_POINTS);
    return !train->steps ||
           ((patterns_check(train->frozen, training->plan, error) ||
             loom_fail_in(error, "frozen")) &&
            (training->rank || check_files(training, error)) && record_run(trainer, error) &&
            (!training->stored.checkpoint || resume(trainer, error))) ||
           loom_fail_in(error, "train");
}

/* Were this run to die before its first checkpoint, the old one would be resumed in its name. */
bool trainer_begin(const Trainer *trainer, LoomError *error)
{
    const Training *training = trainer->training;
    const char *path = training->stored.checkpoint_path;
    if (!training->settings.overwrite || training->stored.checkpoint || training->rank)
        return true;
    return (check_writable(path, error) && (unlink(path) == 0 || errno == ENOENT ||
                                            fail_errno(error, "cannot remove %s", path))) ||
           loom_fail_in(error, "train");
}

void trainer_close(Trainer *trainer)
{
    history_free(&trainer->history);
    records_free(&trainer->records);
}

/* ---- Metrics ---- */

static bool note(Trainer *trainer, const char *node, const char *name, bool validation,
                 double value, LoomError *error)
{
    LoomPoint point = {(double)trainer->step, value};
    return history_add(&trainer->history, node, name, validation, point, error);
}

static double loss_of(const Report *report)
{
    bool summed = report->round.kind == ROUND_STEP || !report->losses;
    return summed ? report->loss : report->loss / (double)report->losses;
}

/* Each of several loss nodes has a curve of its own beside that of their sum. */
static bool note_losses(Trainer *trainer, const RoundReports *reports, bool validation, double *sum,
                        LoomError *error)
{
    int sources = 0;
    *sum = 0;
    for (int node = 0; node < reports->reported; node++) {
        sources += reports->nodes[node].report.losses > 0;
        *sum += loss_of(&reports->nodes[node].report);
    }
    bool noted = !sources || note(trainer, "", "loss", validation, *sum, error);
    for (int node = 0; noted && sources > 1 && node < reports->reported; node++)
        if (reports->nodes[node].report.losses)
            noted = note(trainer, trainer->training->plan->nodes[node].name, "loss", validation,
                         loss_of(&reports->nodes[node].report), error);
    return noted;
}

static bool note_metrics(Trainer *trainer, const RoundReports *reports, bool validation,
                         LoomError *error)
{
    for (int node = 0; node < reports->reported; node++) {
        const Attachment *attachment = &reports->nodes[node].metrics;
        Metric *metrics = attachment->data;
        for (size_t i = 0; i < attachment->bytes / sizeof *metrics; i++) {
            metrics[i].name[sizeof metrics->name - 1] = '\0';
            if (!note(trainer, trainer->training->plan->nodes[node].name, metrics[i].name,
                      validation, metrics[i].value, error))
                return false;
        }
    }
    return true;
}

/* ---- Rounds ---- */

static bool close_step(Trainer *trainer, const RoundReports *reports, Update *update,
                       LoomError *error)
{
    const TrainSettings *train = &trainer->training->settings;
    double norm = 0;
    for (int node = 0; node < reports->reported; node++)
        norm += reports->nodes[node].report.squared_norm;
    norm = sqrt(norm);
    trainer->rate =
        trainer->plateau_share * schedule_rate(&train->schedule, trainer->step++, train->steps);
    *update = (Update){.number = trainer->step, .rate = trainer->rate, .scale = 1};
    if (train->clip_norm > 0)
        update->scale = fmin(1, train->clip_norm / (norm + 1e-6));

    double loss;
    if (!note_losses(trainer, reports, false, &loss, error))
        return false;
    int64_t seen = trainer->step - trainer->training->stored.first_step;
    trainer->loss += (loss - trainer->loss) / (double)MIN(seen, SMOOTHED_STEPS);
    return note(trainer, "", "rate", false, trainer->rate, error) &&
           note(trainer, "", "gradient_norm", false, norm, error) &&
           note_metrics(trainer, reports, false, error);
}

static bool is_fresh(const Trainer *trainer, const Curve *curve)
{
    return curve->head.validation && curve_last(curve).step == (double)trainer->step;
}

/* The curve that gains a point whenever the weights are the best so far. */
static Label best_name(const Trainer *trainer)
{
    Label name;
    snprintf(name.text, sizeof((Metric){0}).name, "best_%s", trainer->training->settings.best);
    return name;
}

static const Curve *find_best(const Trainer *trainer)
{
    return trainer->training->settings.best
               ? history_find(&trainer->history, "", best_name(trainer).text, true)
               : NULL;
}

static bool judge(Trainer *trainer, LoomError *error)
{
    const char *name = trainer->training->settings.best;
    const Curve *curve = find_validated(trainer, name), *best = find_best(trainer);
    if (!curve || !is_fresh(trainer, curve))
        return loom_fail(error, "best: the validation gave no metric \"%s\"", name);
    double value = curve_last(curve).value, sign = sign_of(curve);
    bool better = best ? sign * value >= sign * curve_last(best).value : isfinite(value);
    return !better || note(trainer, "", best_name(trainer).text, true, value, error);
}

/* It shows the metrics that only validation has, and the loss. */
static void tell_validation(const Trainer *trainer)
{
    const History *history = &trainer->history;
    const Curve *best = find_best(trainer);
    char news[METRICS_IN_NEWS * (sizeof(Label) + 32) + 128];
    int used = snprintf(news, sizeof news, "validation at step %" PRId64, trainer->step);
    for (size_t i = 0, shown = 0; i < history->count && shown < METRICS_IN_NEWS; i++) {
        const Curve *curve = &history->curves[i];
        const CurveHead *head = &curve->head;
        if (curve != best && is_fresh(trainer, curve) &&
            (!*head->node || !history_find(history, head->node, head->name, false)))
            used +=
                snprintf(news + used, sizeof news - (size_t)used, "%s %s %.4g", shown++ ? "," : ":",
                         history_label(history, curve).text, curve_last(curve).value);
    }
    if (best && is_fresh(trainer, best))
        snprintf(news + used, sizeof news - (size_t)used, " (the best so far)");
    tell(trainer, news);
}

/* The checkpoint goes first: the other two can be made again from it. */
static bool close_save(Trainer *trainer, const RoundReports *reports, LoomError *error)
{
    const Training *training = trainer->training;
    const Curve *best = find_best(trainer);
    /* Another run with the same output may have begun since this one did. */
    if (!trainer->has_saved && !check_unclaimed(training, error))
        return false;
    trainer->has_saved = true;
    char step[32];
    snprintf(step, sizeof step, "%" PRId64, trainer->step);
    return records_set(&trainer->records, STORED_STEP_KEY, step, error) &&
           (trainer->step == training->stored.first_step ||
            checkpoint_write(training->stored.checkpoint_path, reports, &trainer->records,
                             &trainer->history, error)) &&
           ((best && !is_fresh(trainer, best)) ||
            weights_write(training->settings.output, reports, &trainer->records, error)) &&
           (!training->settings.log ||
            history_write_csv(&trainer->history, training->settings.log, error));
}

static bool close_round(Trainer *trainer, const RoundReports *reports, Update *update,
                        LoomError *error)
{
    int64_t kind = reports->nodes[0].report.round.kind;
    if (kind != ROUND_REST && !trainer->training->settings.steps)
        return loom_fail(error, "a node reported on a round of training, but the graph has none");
    if (kind == ROUND_STEP)
        return close_step(trainer, reports, update, error);
    if (kind == ROUND_SAVE)
        return trainer->training->rank || close_save(trainer, reports, error);
    double loss;
    if (!note_losses(trainer, reports, true, &loss, error) ||
        !note_metrics(trainer, reports, true, error))
        return false;
    if (kind == ROUND_REST)
        return true;
    if (trainer->training->settings.best && !judge(trainer, error))
        return false;
    if (!follow_plateaus(trainer))
        return loom_fail(error, "watch: the validation gave no metric \"%s\"",
                         trainer->training->settings.watch);
    tell_validation(trainer);
    return true;
}

bool trainer_close_round(Trainer *trainer, const RoundReports *reports, Update *update,
                         LoomError *error)
{
    return close_round(trainer, reports, update, error) || loom_fail_in(error, "train");
}
