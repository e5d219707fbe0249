#include "runtime/supervisor.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "runtime/live/deadline.h"
#include "runtime/observe/reporter.h"
#include "runtime/train/parameters.h"

enum {
    /* So that a flood of packets cannot keep a run from hearing Ctrl-C. */
    PACKETS_IN_A_TURN = 256
};

static bool listen_for_nodes(Supervisor *supervisor, LoomError *error)
{
    const Host *host = supervisor->host;
    void *socket = socket_new(host->transport.context, ZMQ_ROUTER, error);
    supervisor->socket = socket;
    for (int node = 0; node < host->plan->node_count; node++)
        supervisor->peers[node] = (NodeChannel){.wire.socket = socket, .fraction = -1};
    return socket &&
           (socket_set(socket, ZMQ_ROUTER_MANDATORY, 1) || wire_fail(error, "open a socket")) &&
           transport_attach(&host->transport, socket, 0, CONNECTION_TO_SUPERVISOR, true, error) &&
           (host->transport.layout.process_count == 1 ||
            transport_attach(&host->transport, socket, 1, CONNECTION_TO_SUPERVISOR, true, error));
}

bool supervisor_open(Supervisor *supervisor, const Host *host, const LoomRunSettings *settings,
                     LoomError *error)
{
    supervisor->host = host;
    supervisor->settings = settings;
    supervisor->latency = (LatencyTracker){.plan = host->plan, .layout = &host->transport.layout};
    supervisor->rounds.node_count = host->plan->node_count;
    return trainer_open(&supervisor->trainer, &host->training, settings, error) &&
           (!host->transport.config.tracing ||
            trace_open(&supervisor->trace, settings->trace, host->plan, &host->transport.layout,
                       error)) &&
           listen_for_nodes(supervisor, error);
}

void supervisor_close(Supervisor *supervisor)
{
    socket_close(supervisor->socket);
    output_file_close(supervisor->trace.file);
    trainer_close(&supervisor->trainer);
    open_rounds_free(&supervisor->rounds);
    latency_free(&supervisor->latency);
}

/* A node that cannot be reached is in a process that has died, which the cluster will report. */
static bool answer(Supervisor *supervisor, int node, Envelope envelope, const void *attached,
                   size_t bytes, LoomError *error)
{
    Route route = route_of(node);
    supervisor->waits.answers[node]++;
    while (zmq_send(supervisor->socket, &route, sizeof route, ZMQ_SNDMORE) < 0)
        if (errno != EINTR)
            return errno == EHOSTUNREACH || wire_fail(error, "send");
    return wire_send(&supervisor->peers[node].wire, envelope, attached, bytes, error);
}

static bool let_sources_go(Supervisor *supervisor, LoomError *error)
{
    const Host *host = supervisor->host;
    if (!parameters_check_owners(host->plan, host->training.stored.weights, error))
        return loom_fail_in(error, "weights");
    int learners = 0;
    for (int node = 0; node < host->plan->node_count; node++)
        learners += supervisor->peers[node].learns;
    if (host->training.settings.steps && !learners)
        return loom_fail(error, "train: nothing learns: no node that leads to a loss has "
                                "parameters and is not frozen");
    if (host->transport.config.dry)
        return true;
    if (!trainer_begin(&supervisor->trainer, error))
        return false;
    if (supervisor->parameters && !host->training.stored.weights && !host->training.settings.steps)
        remark_tell(supervisor->settings, "weights", WIRE_WARNING,
                    "none were given, so the model is untrained");
    /* Every connection has been made. With the folder gone, not even kill -9 leaves it behind. */
    private_folder_remove(&host->transport.config.folder);
    supervisor->flowing_since = clock_seconds();
    for (int node = 0; node < host->plan->node_count; node++)
        if (layout_is_source(&host->transport.layout, node) &&
            !answer(supervisor, node, (Envelope){.type = WIRE_GO}, NULL, 0, error))
            return false;
    return true;
}

static bool answer_history(Supervisor *supervisor, LoomError *error)
{
    bool answered = true;
    for (int node = 0; answered && node < supervisor->host->plan->node_count; node++) {
        if (!supervisor->all_reported || !supervisor->peers[node].awaits_history)
            continue;
        supervisor->peers[node].awaits_history = false;
        size_t bytes = 0;
        void *packed = history_pack(&supervisor->trainer.history, &bytes, error);
        answered = packed &&
                   answer(supervisor, node, (Envelope){.type = WIRE_HISTORY}, packed, bytes, error);
        free(packed);
    }
    return answered;
}

static bool answer_completions(Supervisor *supervisor, int node, LoomError *error)
{
    Completions news;
    return latency_answer(&supervisor->latency, node, &news, error) &&
           answer(supervisor, node, (Envelope){.type = WIRE_COMPLETIONS}, news.steps,
                  news.count * sizeof *news.steps, error);
}

static bool answer_wait(Supervisor *supervisor, int node, int64_t t, LoomError *error)
{
    double seconds = deadline_wait(supervisor->deadlines, supervisor->host->plan->node_count, t);
    return answer(supervisor, node, (Envelope){.type = WIRE_WAIT, .seconds = seconds}, NULL, 0,
                  error);
}

static bool close_rounds(Supervisor *supervisor, LoomError *error)
{
    for (RoundReports *reports; (reports = open_rounds_complete(&supervisor->rounds));) {
        int64_t kind = reports->nodes[0].report.round.kind;
        Envelope envelope = {.type = WIRE_UPDATE};
        if (kind == ROUND_STEP && supervisor->ranks.cluster &&
            !ranks_close_step(&supervisor->ranks, reports, error))
            return false;
        if (!trainer_close_round(&supervisor->trainer, reports, &envelope.update, error))
            return false;
        for (int node = 0; kind == ROUND_STEP && node < reports->reported; node++)
            if (supervisor->peers[node].learns &&
                !answer(supervisor, node, envelope, NULL, 0, error))
                return false;
        supervisor->all_reported = kind == ROUND_REST;
        open_rounds_drop_oldest(&supervisor->rounds);
    }
    return answer_history(supervisor, error);
}

static bool blame(const Host *host, int node, const char *cause, LoomError *error)
{
    const Placement *apart = host->plan->placement;
    const char *name = host->plan->nodes[node].name;
    if (!apart)
        return loom_fail(error, "%s: %s", name, cause);
    int process = host->transport.tcp ? host->transport.layout.process[node] : apart->own;
    return loom_fail(error, "%s: in process \"%s\": %s", name, apart->processes[process].name,
                     cause);
}

static bool act_on(Supervisor *supervisor, int node, const Envelope *envelope, void *attached,
                   size_t bytes, LoomError *error)
{
    const Plan *plan = supervisor->host->plan;
    NodeChannel *peer = &supervisor->peers[node];
    switch (envelope->type) {
    case WIRE_READY:
        peer->learns = envelope->ready.learns;
        supervisor->parameters += envelope->ready.parameters;
        return ++supervisor->ready < plan->node_count || let_sources_go(supervisor, error);
    case WIRE_FAILED:
        return blame(supervisor->host, node, attached, error);
    case WIRE_CUT_SHORT:
        blame(supervisor->host, node, attached, &supervisor->cut_short);
        return true;
    case WIRE_WARNING:
    case WIRE_NOTE:
        remark_tell(supervisor->settings, plan->nodes[node].name, envelope->type, attached);
        return true;
    case WIRE_PROGRESS:
        peer->fraction = fmin(1, envelope->fraction);
        return true;
    case WIRE_SPANS:
        return !supervisor->trace.file ||
               trace_add(&supervisor->trace, node, attached, bytes / sizeof(Span), error);
    case WIRE_RECORDED:
        return trainer_record(&supervisor->trainer, attached, error);
    case WIRE_ASK_HISTORY:
        peer->awaits_history = true;
        return answer_history(supervisor, error);
    case WIRE_FINISHED:
        latency_note(&supervisor->latency, node, envelope->windows);
        return true;
    case WIRE_ASK_COMPLETIONS:
        return answer_completions(supervisor, node, error);
    case WIRE_DEADLINE:
        supervisor->deadlines[node] = envelope->deadline;
        return true;
    case WIRE_ASK_WAIT:
        return answer_wait(supervisor, node, envelope->t, error);
    case WIRE_DONE:
        supervisor->totals[node] = envelope->totals;
        supervisor->done++;
        return deadlock_check_without(&supervisor->waits, plan, node, error);
    case WIRE_WAITING:
        return deadlock_check(&supervisor->waits, plan, node, envelope->awaited, attached,
                              bytes / sizeof(Count), error);
    default:
        return loom_fail(error, "%s: a packet of type %d came out of turn", plan->nodes[node].name,
                         envelope->type);
    }
}

static bool hear(Supervisor *supervisor, int node, LoomError *error)
{
    Wire *wire = &supervisor->peers[node].wire;
    Envelope envelope;
    size_t bytes = 0;
    void *attached = wire_receive(wire, &envelope, error)
                         ? wire_take_attachment(wire, &envelope, &bytes, error)
                         : NULL;
    if (!attached)
        return loom_fail_in(error, "%s", supervisor->host->plan->nodes[node].name);
    bool of_round = envelope.type == WIRE_TENSOR || envelope.type == WIRE_REPORT;
    if (of_round &&
        open_rounds_add(&supervisor->rounds, node, &envelope, (Attachment){attached, bytes}, error))
        return close_rounds(supervisor, error);
    bool done = !of_round && act_on(supervisor, node, &envelope, attached, bytes, error);
    free(attached);
    return done;
}

bool supervisor_serve(Supervisor *supervisor, LoomError *error)
{
    for (int packet = 0; packet < PACKETS_IN_A_TURN; packet++) {
        Route route;
        int bytes = zmq_recv(supervisor->socket, &route, sizeof route, ZMQ_DONTWAIT);
        if (bytes < 0)
            return errno == EAGAIN || errno == EINTR || wire_fail(error, "receive");
        if (bytes != sizeof route || route.node >= supervisor->host->plan->node_count)
            return loom_fail(error, "a packet came from no node of this graph");
        if (!hear(supervisor, route.node, error))
            return false;
    }
    return true;
}

bool supervisor_is_over(const Supervisor *supervisor)
{
    const Host *host = supervisor->host;
    return (host->transport.config.dry ? supervisor->ready : supervisor->done) ==
           host->plan->node_count;
}

bool supervisor_check_whole(const Supervisor *supervisor, LoomError *error)
{
    const Host *host = supervisor->host;
    int64_t completeness = STREAM_WHOLE, step = supervisor->trainer.step;
    for (int node = 0; node < host->plan->node_count; node++)
        completeness = MAX(completeness, supervisor->totals[node].completeness);
    if (completeness != STREAM_WHOLE)
        return loom_fail(error, "interrupted before the end of the input; %s",
                         completeness == STREAM_PART
                             ? "unfinished files were removed, and earlier ones left alone"
                             : "what came until then is in each output's NAME.partial");
    if (host->interrupt.signal && step < host->training.settings.steps)
        return loom_fail(error,
                         "interrupted after step %" PRId64 " of %" PRId64
                         "; train.resume=true continues from the checkpoint",
                         step, host->training.settings.steps);
    return !*supervisor->cut_short.text ||
           loom_fail(error, "%.900s; the outputs hold what came until then",
                     supervisor->cut_short.text);
}

LoomProgress supervisor_progress(const Supervisor *supervisor)
{
    const Host *host = supervisor->host;
    const Trainer *trainer = &supervisor->trainer;
    LoomProgress progress = {.seconds = clock_seconds() - supervisor->flowing_since,
                             .share = -1,
                             .step = trainer->step,
                             .steps = host->training.settings.steps,
                             .loss = trainer->loss,
                             .rate = trainer->rate};
    double first_fraction = 0;
    if (progress.steps) {
        progress.share = (double)progress.step / (double)progress.steps;
        first_fraction = (double)host->training.stored.first_step / (double)progress.steps;
    }
    for (int node = 0; !progress.steps && node < host->plan->node_count; node++) {
        double share = supervisor->peers[node].fraction;
        if (share >= 0 && (progress.share < 0 || share < progress.share))
            progress.share = share;
    }
    double gained = progress.share - first_fraction;
    progress.seconds_left = gained > 0 ? progress.seconds * (1 - progress.share) / gained : -1;
    return progress;
}
