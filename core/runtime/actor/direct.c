#include "runtime/actor/direct.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "runtime/actor/node.h"

/* Messages that wait for those of a node's other inputs. */
typedef LIST(LoomMessage) Queue;

struct Direct {
    Host host;
    LoomRunSettings settings;
    bool blamed; /* the cause has its node's name */
    size_t item_count;
    ItemSender *send_item;
    Queue queues[]; /* for each edge */
};

static bool blame(Direct *self, const LoomNode *node, LoomError *error)
{
    if (!self->blamed)
        loom_fail_in(error, "%s", node->plan->name);
    self->blamed = true;
    return false;
}

static bool start_node(Direct *self, int index, LoomError *error)
{
    Host *host = &self->host;
    LoomNode *node = host->actors[index] = node_new(host, index, error);
    if (!node)
        return false;
    const PlanNode *plan = node->plan;
    node->reporter = (Reporter){.caller = &self->settings, .name = plan->name};
    for (int port = 0; port < plan->input_count; port++) {
        if (plan->input_edges[port] == PLAN_LOOSE)
            continue;
        const PlanEdge *edge = &host->plan->edges[plan->input_edges[port]];
        node->input_streams[port] = host->actors[edge->from]->output_streams[edge->from_port];
    }
    bool fits = !index == !plan->input_count && !(plan->type->traits & LOOM_PULLS);
    return ((fits || loom_fail(error, "it can run only in a graph")) && node_prepare(node, error) &&
            node_start(node, error)) ||
           blame(self, node, error);
}

Direct *direct_start(const Plan *plan, const LoomRunSettings *settings, LoomError *error)
{
    Direct *self = calloc(1, sizeof *self + (size_t)plan->edge_count * sizeof(Queue));
    if (!self) {
        fail_errno(error, "cannot start");
        return NULL;
    }
    Host *host = &self->host;
    self->settings = *settings;
    host->plan = host->training.plan = plan;
    host->training.ranks = 1;
    host->direct = self;
    bool good = training_open(&host->training, NULL, error) &&
                parameters_check_owners(plan, host->training.stored.weights, error) &&
                (host->cores = cores_new_private(error));
    if (good) {
        cores_take(host->cores);
        for (int index = 0; good && index < plan->node_count; index++)
            good = start_node(self, index, error);
        cores_give(host->cores);
    }
    if (good)
        return self;
    direct_free(self);
    return NULL;
}

LoomNode *direct_node(const Direct *self, int index)
{
    return self->host.actors[index];
}

void *direct_state(const Direct *self, int index)
{
    return self->host.actors[index]->options.state;
}

static bool call(Direct *self, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    const LoomHeader *blank = NULL;
    for (int port = 0; port < node->plan->input_count; port++)
        if (inputs[port].header.flags & LOOM_BLANK)
            blank = &inputs[port].header;
    return node_process(node, inputs, blank, error) || blame(self, node, error);
}

/* Calls the node if each of its inputs has a message. */
static bool call_if_ready(Direct *self, LoomNode *node, LoomError *error)
{
    const PlanNode *plan = node->plan;
    for (int port = 0; port < plan->input_count; port++)
        if (plan->input_edges[port] != PLAN_LOOSE && !self->queues[plan->input_edges[port]].count)
            return true;
    LoomMessage inputs[LOOM_MAX_PORTS] = {0};
    const LoomHeader *first = NULL;
    bool in_step = true;
    for (int port = 0; port < plan->input_count; port++) {
        if (plan->input_edges[port] == PLAN_LOOSE)
            continue;
        Queue *queue = &self->queues[plan->input_edges[port]];
        inputs[port] = *queue->items;
        memmove(queue->items, queue->items + 1, --queue->count * sizeof *queue->items);
        const LoomHeader *header = &inputs[port].header;
        first = first ? first : header;
        in_step &= header->window == first->window && header->windows == first->windows;
    }
    bool done = in_step
                    ? call(self, node, inputs, error)
                    : loom_fail(error, "its inputs are not in step") || blame(self, node, error);
    for (int port = 0; port < plan->input_count; port++)
        loom_message_drop(&inputs[port]);
    return done;
}

bool direct_deliver(LoomNode *node, int port, const LoomMessage *message, LoomError *error)
{
    Direct *self = node->host->direct;
    const Plan *plan = self->host.plan;
    for (int index = 0; index < plan->edge_count; index++) {
        const PlanEdge *edge = &plan->edges[index];
        if (edge->from != node->index || edge->from_port != port)
            continue;
        Queue *queue = &self->queues[index];
        if (!LIST_RESERVE(queue, 1, error))
            return false;
        queue->items[queue->count++] = loom_message_keep(message);
        if (!call_if_ready(self, self->host.actors[edge->to], error))
            return false;
    }
    return true;
}

bool direct_step(Direct *self, LoomError *error)
{
    static const LoomMessage nothing[LOOM_MAX_PORTS];
    cores_take(self->host.cores);
    bool done = call(self, *self->host.actors, nothing, error);
    cores_give(self->host.cores);
    return done;
}

bool direct_has_ended(const Direct *self)
{
    return self->host.actors[0]->ended;
}

double direct_progress(const Direct *self)
{
    return self->host.actors[0]->reporter.progress;
}

bool direct_finish(Direct *self, LoomError *error)
{
    bool done = true;
    cores_take(self->host.cores);
    for (int index = 0; done && index < self->host.plan->node_count; index++) {
        LoomNode *node = self->host.actors[index];
        const LoomNodeType *type = node->plan->type;
        done = !type->finish || type->finish(node->options.state, node, error) ||
               blame(self, node, error);
    }
    cores_give(self->host.cores);
    return done;
}

void direct_free(Direct *self)
{
    if (!self)
        return;
    const Plan *plan = self->host.plan;
    for (Queue *queue = self->queues; queue < self->queues + plan->edge_count; queue++) {
        while (queue->count)
            loom_message_drop(&queue->items[--queue->count]);
        free(queue->items);
    }
    for (int index = 0; index < plan->node_count && self->host.actors[index]; index++) {
        LoomNode *node = self->host.actors[index];
        if (node->started && node->plan->type->stop)
            node->plan->type->stop(node->options.state);
        node_free(node);
    }
    cores_free(self->host.cores);
    stored_close(&self->host.training.stored);
    free(self);
}

void direct_offer_items(LoomNode *node, size_t count, ItemSender *send)
{
    Direct *self = node->host->direct;
    if (self) {
        self->item_count = count;
        self->send_item = send;
    }
}

size_t direct_item_count(const Direct *self)
{
    return self->item_count;
}

bool direct_send_item(Direct *self, int64_t index, LoomError *error)
{
    LoomNode *source = *self->host.actors;
    if ((size_t)index >= self->item_count)
        return loom_fail(error, "there is no item %lld", (long long)index);
    cores_take(self->host.cores);
    bool sent = self->send_item(source->options.state, source, (size_t)index, error) ||
                blame(self, source, error);
    cores_give(self->host.cores);
    return sent;
}
