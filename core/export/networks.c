#include "export/networks.h"

#include <stdlib.h>
#include <string.h>

#include "export/operations.h"
#include "runtime/actor/actor.h"

typedef struct {
    const Plan *plan;
    const Direct *started;
    ExportWriter writer;
    cJSON *shapes, *operations, *inputs, *outputs, *states;
} Export;

typedef struct {
    char text[2 * PLAN_MAX_NAME + 16];
} Name;

static bool is_network_type(const LoomNodeType *type)
{
    return type->process == loom_network_process || type->stop == loom_network_stop;
}

/* NULL also for a node that is switched off, and passes its input on. */
static const LoomNetwork *network_of(const Export *self, int node)
{
    if (!is_network_type(self->plan->nodes[node].type))
        return NULL;
    return ((const LoomNetworkNode *)direct_state(self->started, node))->network;
}

static const PlanEdge *edge_into(const Export *self, int node, int port)
{
    const Plan *plan = self->plan;
    const PlanEdge *edge = &plan->edges[plan->nodes[node].input_edges[port]];
    while (is_network_type(plan->nodes[edge->from].type) && !network_of(self, edge->from))
        edge = &plan->edges[plan->nodes[edge->from].input_edges[0]];
    return edge;
}

/* NODE.PORT where it travels on an edge, and otherwise NODE/NUMBER. */
static Name name_of(const Export *self, int node, const LoomTensor *tensor)
{
    const PlanEdge *edge = tensor->input >= 0 ? edge_into(self, node, tensor->input) : NULL;
    const PlanNode *maker = &self->plan->nodes[edge ? edge->from : node];
    int port = edge ? edge->from_port : tensor->output, number = 0;
    for (const LoomTensor *earlier = tensor->earlier; earlier; earlier = earlier->earlier)
        number++;
    Name name;
    if (port >= 0)
        snprintf(name.text, sizeof name.text, "%s.%s", maker->origin,
                 maker->type->outputs[port].name);
    else
        snprintf(name.text, sizeof name.text, "%s/%d", maker->origin, number);
    return name;
}

static void add_name(Export *self, cJSON *parent, const char *key, Name name)
{
    export_add(&self->writer, parent, key, cJSON_CreateString(name.text));
}

static void add_network(Export *self, int node, const LoomNetwork *network)
{
    ExportWriter *writer = &self->writer;
    for (const LoomTensor *tensor = network->latest_tensor; tensor; tensor = tensor->earlier) {
        Name name = name_of(self, node, tensor);
        Extent extent = tensor->extent;
        int shape[] = {tensor->bins, extent.channels, extent.height, extent.width};
        export_add(writer, self->shapes, name.text, cJSON_CreateIntArray(shape, 4));
        if (tensor->input >= 0 || tensor->output >= 0)
            add_name(self, tensor->input >= 0 ? self->inputs : self->outputs, NULL, name);
        if (tensor->source)
            add_name(self, self->states, name.text, name_of(self, node, tensor->source));
    }
    FOR_OPERATIONS (operation, network) {
        cJSON *entry = export_add(writer, self->operations, NULL, cJSON_CreateObject());
        cJSON *inputs = export_add(writer, entry, "inputs", cJSON_CreateArray());
        FOR_INPUTS (i, operation)
            add_name(self, inputs, NULL, name_of(self, node, operation->inputs[i]));
        add_name(self, entry, "output", name_of(self, node, operation->output));
        export_add(writer, entry, "node", cJSON_CreateString(self->plan->nodes[node].origin));
        export_operation(writer, entry, operation,
                         actor_parameters(direct_node(self->started, node)));
    }
}

static bool check_unbroken(const Plan *plan, LoomError *error)
{
    bool behind[PLAN_MAX_NODES] = {0}; /* a network */
    bool any = false;
    for (int node = 0; node < plan->node_count; node++) {
        bool is_network = is_network_type(plan->nodes[node].type);
        for (const PlanEdge *edge = plan->edges; edge < plan->edges + plan->edge_count; edge++) {
            if (edge->to != node || !behind[edge->from])
                continue;
            if (is_network && !is_network_type(plan->nodes[edge->from].type))
                return loom_fail(error, "%s lies between networks, and cannot be exported",
                                 plan->nodes[edge->from].origin);
            behind[node] = true;
        }
        behind[node] |= is_network;
        any |= is_network;
    }
    return any || loom_fail(error, "the graph has no network to export");
}

/* To be given to free(); NULL without memory. */
static char *describe(Export *self)
{
    cJSON *root = cJSON_CreateObject();
    self->shapes = export_add(&self->writer, root, "shapes", cJSON_CreateObject());
    self->states = export_add(&self->writer, root, "states", cJSON_CreateObject());
    self->inputs = export_add(&self->writer, root, "inputs", cJSON_CreateArray());
    self->outputs = export_add(&self->writer, root, "outputs", cJSON_CreateArray());
    self->operations = export_add(&self->writer, root, "operations", cJSON_CreateArray());
    for (int node = 0; node < self->plan->node_count; node++)
        if (network_of(self, node) && !self->plan->nodes[node].replica)
            add_network(self, node, network_of(self, node));
    char *text = self->writer.failed ? NULL : cJSON_PrintUnformatted(root);
    cJSON_Delete(root);
    return text;
}

bool export_networks(const Plan *plan, const Direct *started, Program *reader, LoomError *error)
{
    if (!check_unbroken(plan, error))
        return false;
    char *floats = NULL;
    size_t bytes = 0;
    Export self = {plan, started, .writer.floats = open_memstream(&floats, &bytes)};
    char *text = self.writer.floats ? describe(&self) : NULL;
    bool whole = self.writer.floats && fclose(self.writer.floats) == 0 && text;
    bool written = whole ? program_write(reader, text, strlen(text), error) &&
                               program_write(reader, "\n", 1, error) &&
                               program_write(reader, floats, bytes, error)
                         : loom_fail(error, "out of memory for the model");
    free(text);
    free(floats);
    return written;
}
