#include "graph/wiring.h"

#include <stdio.h>
#include <string.h>

#include "graph/nearest.h"

static const char *const side_names[] = {"input", "output"};

static const LoomPort *ports_of(const LoomNodeType *type, Side side)
{
    return side == INPUTS ? type->inputs : type->outputs;
}

static unsigned kinds_of(const Draft *draft, const Terminal *terminal, Side side)
{
    return ports_of(draft->nodes[terminal->node].type, side)[terminal->port].kinds;
}

Block block_of_node(const Draft *draft, const DraftNode *node)
{
    Block block = {.name = node->name};
    for (Side side = INPUTS; side <= OUTPUTS; side++) {
        const LoomPort *ports = ports_of(node->type, side);
        block.sides[side].count = port_count(ports);
        for (int i = 0; i < port_count(ports); i++)
            block.sides[side].items[i] = (Terminal){ports[i].name, (int)(node - draft->nodes), i};
    }
    return block;
}

static Terminals named(const Terminals *all, const char *name)
{
    Terminals some = {0};
    for (int i = 0; i < all->count; i++)
        if (!name || strcmp(all->items[i].name, name) == 0)
            some.items[some.count++] = all->items[i];
    return some;
}

bool block_has_port(const Block *block, Side side, const char *name)
{
    return named(&block->sides[side], name).count > 0;
}

bool end_terminals(End end, Side side, Terminals *terminals, LoomError *error)
{
    const Terminals *all = &end.block->sides[side];
    *terminals = named(all, end.port);
    if (terminals->count)
        return true;
    if (!all->count)
        return loom_fail(error, "%s has no %ss", end.block->name, side_names[side]);
    Nearest nearest = {.wanted = end.port};
    for (int i = 0; i < all->count; i++)
        nearest_offer(&nearest, all->items[i].name);
    return nearest_fail(&nearest, error, "%s has no %s \"%s\"", end.block->name, side_names[side],
                        end.port);
}

bool terminals_are_one(const Terminals *terminals)
{
    return named(terminals, terminals->items[0].name).count == terminals->count;
}

static bool feed(Draft *draft, const Terminal *output, const Terminals *inputs, const char *name,
                 bool drops, Place place, LoomError *error)
{
    Terminals fed = named(inputs, name);
    for (const Terminal *input = fed.items; input < fed.items + fed.count; input++)
        if (!draft_connect(draft,
                           (PlanEdge){output->node, output->port, input->node, input->port, drops},
                           place, error))
            return false;
    return true;
}

static const char *describe(const Draft *draft, const Terminals *terminals, Side side, char *room,
                            size_t bytes)
{
    room[0] = '\0';
    for (const Terminal *one = terminals->items; one < terminals->items + terminals->count; one++) {
        char kinds[KINDS_TEXT_BYTES];
        char item[PLAN_MAX_NAME + KINDS_TEXT_BYTES + 8];
        snprintf(item, sizeof item, "%s (%s)", one->name,
                 kinds_text(kinds_of(draft, one, side), kinds));
        list_append(room, bytes, item);
    }
    return room;
}

/* Counts the pairs whose kinds agree, up to two, and points at the first. Optional outputs are
 * joined only by name. */
static int pair_by_kind(const Draft *draft, const Terminals *outputs, const Terminals *inputs,
                        bool only_required, const Terminal *pair[2])
{
    int count = 0;
    for (const Terminal *out = outputs->items; out < outputs->items + outputs->count; out++) {
        for (const Terminal *in = inputs->items; in < inputs->items + inputs->count; in++) {
            if ((outputs->count > 1 &&
                 ports_of(draft->nodes[out->node].type, OUTPUTS)[out->port].optional) ||
                (only_required &&
                 ports_of(draft->nodes[in->node].type, INPUTS)[in->port].optional) ||
                !(kinds_of(draft, out, OUTPUTS) & kinds_of(draft, in, INPUTS)))
                continue;
            if (count && (out != pair[OUTPUTS] || strcmp(in->name, pair[INPUTS]->name) != 0))
                return 2;
            pair[OUTPUTS] = out;
            pair[INPUTS] = in;
            count = 1;
        }
    }
    return count;
}

bool wire(Draft *draft, End from, End to, Place place, LoomError *error)
{
    Terminals outputs;
    Terminals inputs;
    if (!end_terminals(from, OUTPUTS, &outputs, error) ||
        !end_terminals(to, INPUTS, &inputs, error))
        return place_blame(place, error);
    bool by_name = false;
    for (const Terminal *out = outputs.items; out < outputs.items + outputs.count; out++) {
        by_name |= named(&inputs, out->name).count > 0;
        if (!feed(draft, out, &inputs, out->name, to.drops, place, error))
            return false;
    }
    if (by_name)
        return true;
    if (outputs.count && inputs.count == 1 && kinds_of(draft, inputs.items, INPUTS) == ANY_KIND)
        return feed(draft, outputs.items, &inputs, inputs.items->name, to.drops, place, error);
    const Terminal *pair[2] = {inputs.items, outputs.items};
    int pairs = pair_by_kind(draft, &outputs, &inputs, false, pair);
    if (pairs > 1 && pair_by_kind(draft, &outputs, &inputs, true, pair) == 1)
        pairs = 1;
    if (pairs == 1 || (outputs.count == 1 && terminals_are_one(&inputs)))
        return feed(draft, pair[OUTPUTS], &inputs, pair[INPUTS]->name, to.drops, place, error);
    char gives[300];
    char takes[300];
    return PLACE_FAIL(place, error, "%s: %s gives %s, and %s takes %s",
                      pairs ? "several ports fit, so name them as NODE.PORT" : "no ports fit",
                      from.block->name, describe(draft, &outputs, OUTPUTS, gives, sizeof gives),
                      to.block->name, describe(draft, &inputs, INPUTS, takes, sizeof takes));
}

static bool is_idle(const Draft *draft, PlanEdge edge)
{
    const DraftNode *from = &draft->nodes[edge.from];
    const LoomPort *output = &from->type->outputs[edge.from_port];
    if (!(from->type->traits & LOOM_AUGMENTS) || !output->optional ||
        !draft->nodes[edge.to].type->inputs[edge.to_port].optional)
        return false;
    for (int port = 0; port < port_count(from->type->inputs); port++)
        if (strcmp(from->type->inputs[port].name, output->name) == 0)
            return from->input_edges[port] == PLAN_LOOSE && !(from->open_inputs >> port & 1);
    return false;
}

void remove_idle_edges(Draft *draft)
{
    for (int before = 0; before != draft->edge_count;) {
        before = draft->edge_count;
        draft->edge_count = 0;
        for (int i = 0; i < before; i++) {
            PlanEdge edge = draft->edges[i];
            bool idle = is_idle(draft, edge);
            draft->nodes[edge.to].input_edges[edge.to_port] = idle ? PLAN_LOOSE : draft->edge_count;
            draft->edge_places[draft->edge_count] = draft->edge_places[i];
            draft->edges[draft->edge_count] = edge;
            draft->edge_count += !idle;
        }
    }
}
