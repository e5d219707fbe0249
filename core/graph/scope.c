#include "graph/scope.h"

#include <stdio.h>
#include <string.h>

#include "graph/nearest.h"

/* One NODE or NODE.PORT of a chain. */
typedef struct {
    const Member *member;
    char port[PLAN_MAX_NAME + 2];
    bool drops; /* the arrow that leaves it is ~> */
} Stop;

typedef struct {
    Stop stops[PLAN_MAX_NODES];
    int count;
} Chain;

/*
 * A file's own members hide those of its parts, which go by their prefixed names. `skipped` is the
 * length of the asking file's own prefix. Every other name is offered to `nearest`, unless NULL.
 */
static const Member *find_member(const Scope *scope, size_t skipped, const char *wanted,
                                 Nearest *nearest)
{
    for (const Member *member = scope->members; member; member = member->next) {
        char name[2 * PLAN_MAX_NAME + 2];
        snprintf(name, sizeof name, "%s%s", scope->prefix + skipped, member->block.name);
        if (strcmp(name, wanted) == 0)
            return member;
        if (nearest)
            nearest_offer(nearest, name);
    }
    const Member *inner = NULL;
    for (const Member *member = scope->members; member && !inner; member = member->next)
        inner = member->part ? find_member(member->part, skipped, wanted, nearest) : NULL;
    return inner;
}

static bool read_stop(const Scope *scope, const char *text, const char *end, Stop *stop,
                      LoomError *error)
{
    text += strspn(text, " \t");
    while (end > text && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    char name[2 * PLAN_MAX_NAME + 3];
    snprintf(name, sizeof name, "%.*s", (int)(end - text), text);
    if (!*name || strpbrk(name, " <>=,"))
        return loom_fail(error, "expected NODE or NODE.PORT on each side of \"->\", not \"%s\"",
                         name);
    char *port = name;
    strsep(&port, ".");
    snprintf(stop->port, sizeof stop->port, "%s", port ? port : "");
    stop->member = find_member(scope, strlen(scope->prefix), name, NULL);
    if (stop->member)
        return true;
    Nearest nearest = {.wanted = name};
    find_member(scope, strlen(scope->prefix), name, &nearest);
    nearest_fail(&nearest, error, "there is no node \"%s\"", name);
    return false;
}

static const char *find_arrow(const char *text)
{
    while ((text = strpbrk(text, "-~")) && text[1] != '>')
        text++;
    return text;
}

static bool read_chain(const Scope *scope, Place place, Chain *chain, LoomError *error)
{
    chain->count = 0;
    if (!place_expect(place, cJSON_String, "text, such as \"a -> b.port\"", error))
        return false;
    const char *text = place.item->valuestring;
    do {
        const char *arrow = find_arrow(text);
        if (chain->count == PLAN_MAX_NODES)
            return PLACE_FAIL(place, error, "more than %d nodes in a chain", PLAN_MAX_NODES);
        Stop *stop = &chain->stops[chain->count++];
        stop->drops = arrow && *arrow == '~';
        if (!read_stop(scope, text, arrow ? arrow : text + strlen(text), stop, error))
            return place_blame(place, error);
        text = arrow ? arrow + strlen("->") : NULL;
    } while (text);
    return true;
}

/* In the middle of a chain, a port that only one side has leaves the other side's to be found. */
static End end_at(const Chain *chain, int index, Side side)
{
    const Stop *stop = &chain->stops[index];
    const Block *block = &stop->member->block;
    bool for_other_side = index > 0 && index < chain->count - 1 &&
                          !block_has_port(block, side, stop->port) &&
                          block_has_port(block, side == INPUTS ? OUTPUTS : INPUTS, stop->port);
    return (End){.block = block, .port = *stop->port && !for_other_side ? stop->port : NULL};
}

/* The nearest stop that is not left out, from `index` on: downstream for inputs, else upstream. */
static int present_from(const Chain *chain, int index, Side side)
{
    while (index >= 0 && index < chain->count && chain->stops[index].member->left_out)
        index += side == INPUTS ? 1 : -1;
    return index < chain->count ? index : -1;
}

bool scope_connect(const Scope *scope, LoomError *error)
{
    Place edges = place_member(scope->file, "edges");
    if (!place_expect(edges, cJSON_Array, "a list, such as [\"a -> b -> c\"]", error))
        return false;
    FOR_MEMBERS (place, edges) {
        Chain chain;
        if (!read_chain(scope, place, &chain, error))
            return false;
        if (chain.count < 2)
            return PLACE_FAIL(place, error, "expected at least two nodes, as in \"a -> b\"");
        for (int to = 1; to < chain.count; to++) {
            int from = present_from(&chain, to - 1, OUTPUTS);
            if (from < 0 || chain.stops[to].member->left_out)
                continue;
            End head = end_at(&chain, to, INPUTS);
            for (int passed = from; passed < to; passed++)
                head.drops |= chain.stops[passed].drops;
            if (!wire(scope->draft, end_at(&chain, from, OUTPUTS), head, place, error))
                return false;
        }
    }
    return true;
}

/* A part's port on a node that is left out passes along a chain to the nearest that is there. */
static bool find_stand_in(const Scope *scope, const Member *absent, Side side, Chain *chain,
                          End *end, LoomError *error)
{
    *end = (End){0};
    FOR_MEMBERS (place, place_member(scope->file, "edges")) {
        if (!read_chain(scope, place, chain, error))
            return false;
        for (int i = 0; i < chain->count; i++) {
            int present = chain->stops[i].member == absent ? present_from(chain, i, side) : -1;
            if (present >= 0) {
                *end = end_at(chain, present, side);
                return true;
            }
        }
    }
    return true;
}

static bool export_port(const Scope *scope, const char *name, Place target, Side side, Block *block,
                        LoomError *error)
{
    Chain chain;
    if (!read_chain(scope, target, &chain, error))
        return false;
    if (chain.count != 1)
        return PLACE_FAIL(target, error, "expected one NODE or NODE.PORT");
    const Member *member = chain.stops[0].member;
    End end = end_at(&chain, 0, side);
    if (member->left_out && !find_stand_in(scope, member, side, &chain, &end, error))
        return false;
    if (!end.block)
        return true;
    if (!end.port && block_has_port(end.block, side, name))
        end.port = name;
    Terminals inner;
    if (!end_terminals(end, side, &inner, error))
        return place_blame(target, error);
    if (!terminals_are_one(&inner))
        return PLACE_FAIL(target, error, "%s has several ports; name one, such as \"%s.%s\"",
                          end.block->name, end.block->name, inner.items[0].name);
    Terminals *outer = &block->sides[side];
    if (outer->count + inner.count > BLOCK_MAX_TERMINALS)
        return PLACE_FAIL(target, error, "a part may have %d inputs and as many outputs",
                          BLOCK_MAX_TERMINALS);
    for (int i = 0; i < inner.count; i++)
        outer->items[outer->count++] = (Terminal){name, inner.items[i].node, inner.items[i].port};
    return true;
}

static bool export_side(const Scope *scope, Place ports, Side side, Block *block, LoomError *error)
{
    if (!place_expect(ports, cJSON_Object, "{\"NAME\": \"NODE.PORT\", ...}", error))
        return false;
    FOR_MEMBERS (port, ports) {
        if (!check_name(port.item->string, port, error) ||
            (side == OUTPUTS && !place_expect(port, cJSON_String, "one NODE or NODE.PORT", error)))
            return false;
        FOR_ONE_OR_MANY (target, port)
            if (!export_port(scope, port.item->string, target, side, block, error))
                return false;
    }
    return true;
}

bool scope_export(const Scope *scope, Block *block, LoomError *error)
{
    return export_side(scope, place_member(scope->file, "inputs"), INPUTS, block, error) &&
           export_side(scope, place_member(scope->file, "outputs"), OUTPUTS, block, error);
}
