/* A node's part in training, and the functions of evloom/node.h that belong to it. */
#include <inttypes.h>
#include <math.h>

#include "runtime/actor/node.h"
#include "runtime/train/averaging.h"

/* ---- The end of a round ---- */

static bool call_backward(LoomNode *node, const LoomBackward *pass, LoomError *error)
{
    Span span = reporter_begin(SPAN_BACKWARD, pass->inputs[0].header.window);
    bool done = node->plan->type->backward(node->options.state, node, pass, error);
    reporter_end(&node->reporter, span);
    return done;
}

/* A node that fails here sends no report, so that no other updates either. */
static bool find_gradients(LoomNode *node, LoomError *error)
{
    const Training *training = &node->host->training;
    Parameters *parameters = &node->parameters;
    Report *report = &node->reporter.report;
    if (!isfinite(report->loss))
        return loom_fail(error, "the loss is not finite");
    if (!tape_rewind(&node->tape, call_backward, node, error))
        return false;
    if (parameters->sums)
        averaging_add(parameters);
    node->batch = (node->batch + 1) % training->settings.accumulate;
    if (node->batch)
        return true;
    report->loss /= (double)training_batches(training);
    if (training->ranks > 1)
        return true; /* the supervisor does the rest, with the other ranks' sums */
    if (parameters->sums)
        averaging_finish(parameters);
    return parameters_squared_norm(parameters, &report->squared_norm, error);
}

static bool close_step(LoomNode *node, Round round, LoomError *error)
{
    node->round.training = true;
    if (!find_gradients(node, error))
        return loom_fail_in(error, "step %" PRId64, round.step + 1);
    if (node->batch)
        return true;
    node->round.step = round.step + 1;
    if (!reporter_report(&node->reporter, round, error))
        return false;
    if (!node->parameters.trained)
        return true;
    Envelope envelope;
    if (!reporter_await(&node->reporter, WIRE_UPDATE, &envelope, error))
        return false;
    Span span = reporter_begin(SPAN_UPDATE, 0);
    parameters_update(&node->parameters, &envelope.update);
    reporter_end(&node->reporter, span);
    return true;
}

static bool save(LoomNode *node, LoomError *error)
{
    const LoomNodeType *type = node->plan->type;
    Span span = reporter_begin(SPAN_SAVE, 0);
    bool saved = (!type->save || type->save(node->options.state, node, error)) &&
                 parameters_send(&node->parameters, error);
    reporter_end(&node->reporter, span);
    return saved;
}

bool node_close_round(LoomNode *node, Round round, LoomError *error)
{
    EACH_OUTPUT (edge, &node->ports)
        if (!edge_send_round(edge, round, error))
            return false;
    if (round.kind == ROUND_STEP)
        return close_step(node, round, error);
    return (round.kind != ROUND_SAVE || save(node, error)) &&
           reporter_report(&node->reporter, round, error);
}

/* ---- What a node may ask ---- */

/*
 * The first rank takes a step's last batches. The metrics that nodes set, of which the last value
 * counts, are so those of one process that takes them all.
 */
LoomRound loom_round(const LoomNode *node)
{
    const Training *training = &node->host->training;
    LoomRound round = node->round;
    if (round.training && !node->ports.input_count) {
        int64_t before = (training->ranks - 1 - training->rank) * training->settings.accumulate;
        round.step = round.step * training_batches(training) + before + node->batch;
        round.steps *= training_batches(training);
    }
    return round;
}

bool loom_gets_gradients(const LoomNode *node)
{
    return node->gets_gradients;
}

bool loom_learns(const LoomNode *node)
{
    return node->gets_gradients && !node->frozen;
}

void loom_loss(LoomNode *node, double value)
{
    node->reporter.report.losses++;
    node->reporter.report.loss += value;
}

void *loom_notes(LoomNode *node, size_t bytes, LoomError *error)
{
    return tape_save(&node->tape, bytes, error);
}

LoomParameter *loom_parameter(LoomNode *node, const LoomParameterSpec *spec, LoomError *error)
{
    return parameters_add(&node->parameters, spec, loom_learns(node), error);
}

void loom_parameter_release(LoomNode *node, LoomParameter *parameter)
{
    parameters_release(&node->parameters, parameter);
}

int64_t loom_parameters_version(const LoomNode *node)
{
    return node->parameters.version;
}

bool loom_has_weights(const LoomNode *node)
{
    return node->host->training.stored.weights;
}

bool loom_stored_shape(const LoomNode *node, const char *pattern, LoomShape *shape)
{
    return parameters_stored_shape(&node->parameters, pattern, shape);
}

bool loom_stored_values(const LoomNode *node, const char *name, const LoomShape *shape,
                        float *values, LoomError *error)
{
    return parameters_stored_values(&node->parameters, name, shape, values, error);
}

bool loom_pass_over(const LoomNode *node, const char *path, const char *tensor, LoomError *error)
{
    return tensor_check_unused(node->host->plan, path, tensor, error);
}

bool loom_record(LoomNode *node, const char *name, const char *text, LoomError *error)
{
    return node_options_record(&node->options, name, text, error);
}

const char *loom_trained(const LoomNode *node, const char *name)
{
    return node_options_trained(&node->options, name);
}

bool loom_save(LoomNode *node, const char *name, const void *data, size_t bytes, LoomError *error)
{
    return saved_state_send(&node->parameters, name, data, bytes, error);
}

const void *loom_saved(const LoomNode *node, const char *name, size_t *bytes)
{
    return saved_state_find(&node->parameters, name, bytes);
}
