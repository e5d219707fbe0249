/* A straight pipeline, drafted from a command's arguments. */
#include <stdio.h>
#include <string.h>

#include "base/extension.h"
#include "formats/event_file.h"
#include "graph/nearest.h"
#include "graph/options.h"
#include "graph/recall.h"
#include "graph/wiring.h"
#include "picture/video_path.h"

/* The first that takes the last stage's kind and knows the extension is the sink. */
static const char *const writers[] = {"event_writer",   "box_writer",    "picture_writer",
                                      "heatmap_writer", "sample_writer", NULL};

typedef struct {
    Draft *draft;
    DraftNode *reader, *writer; /* there is no writer for dense kinds */
    DraftNode *last;
    int port;          /* the last one's output that the pipeline follows */
    DraftNode *cutter; /* the node with which the last one keeps step, if any */
} Pipeline;

static bool join_ports(Draft *draft, const DraftNode *from, const char *output, const DraftNode *to,
                       const char *input, LoomError *error)
{
    Block blocks[] = {block_of_node(draft, from), block_of_node(draft, to)};
    return wire(draft, (End){&blocks[0], output, false}, (End){&blocks[1], input, false}, to->place,
                error);
}

static bool join(Draft *draft, const DraftNode *from, const char *port, const DraftNode *to,
                 LoomError *error)
{
    return join_ports(draft, from, port, to, port, error);
}

/* -1 if there is none, or no node. */
static int output_index(const DraftNode *node, const char *name)
{
    int port = node ? port_count(node->type->outputs) - 1 : -1;
    while (port >= 0 && strcmp(node->type->outputs[port].name, name) != 0)
        port--;
    return port;
}

/* Feeds the loose inputs of these kinds from the node with which the stages before keep step. */
static bool join_past_stages(Draft *draft, const DraftNode *cutter, const DraftNode *node,
                             unsigned kinds, LoomError *error)
{
    for (int port = 0; port < port_count(node->type->inputs); port++) {
        const LoomPort *input = &node->type->inputs[port];
        if (node->input_edges[port] == PLAN_LOOSE && input->kinds & kinds &&
            output_index(cutter, input->name) >= 0 &&
            !join(draft, cutter, input->name, node, error))
            return false;
    }
    return true;
}

/* A node goes by its type's name, and a later one of that type by TYPE_2 and so on. */
static DraftNode *append(Pipeline *line, const char *name, const char *type_name, const char *port,
                         Place place, LoomError *error)
{
    Draft *draft = line->draft;
    const LoomNodeType *type = catalog_find(&draft->plan->catalog, type_name, error);
    if (!type) {
        place_blame(place, error);
        return NULL;
    }
    int number = 1;
    for (int i = 0; i < draft->node_count; i++)
        number += draft->nodes[i].type == type;
    if (!name)
        name = number == 1 ? type->name
                           : arena_printf(&draft->arena, error, "%s_%d", type->name, number);
    DraftNode *node = name ? draft_add_node(draft, name, type, place, error) : NULL;
    const char *output = line->port ? line->last->type->outputs[line->port].name : port;
    if (!node || (line->last && !join_ports(draft, line->last, output, node, port, error)))
        return NULL;
    line->port = 0;
    if (type->traits & (LOOM_CUTS_WINDOWS | LOOM_OUTPUTS_IN_STEP | LOOM_UNCUTS))
        line->cutter = type->traits & (LOOM_CUTS_WINDOWS | LOOM_OUTPUTS_IN_STEP) ? node : NULL;
    return line->last = node;
}

static bool set(DraftNode *node, const char *name, const char *text, LoomError *error)
{
    return draft_set_option(node, name, (Value){.text = text, .place = node->place}, error);
}

/* A comma ends a value only if NAME= follows, so that a value may be a list. */
static char *split_value(char *value)
{
    for (char *comma = strchr(value, ','); comma; comma = strchr(comma + 1, ',')) {
        if (!comma[1] || comma[1 + strcspn(comma + 1, ",=")] == '=') {
            *comma = '\0';
            return comma + 1;
        }
    }
    return NULL;
}

static bool append_stage(Pipeline *line, const char *text, LoomError *error)
{
    int port = line->last ? output_index(line->last, text) : 0;
    if (port > 0 && line->last->type->outputs[port].kinds & (LOOM_IMU | LOOM_TRIGGERS)) {
        line->port = port;
        return line->last != line->reader || set(line->reader, "measure", "false", error);
    }
    Place place = {.label = text};
    const DraftNode *cutter = line->cutter;
    char *rest = arena_printf(&line->draft->arena, error, "%s", text);
    DraftNode *node = rest ? append(line, NULL, strsep(&rest, ":"), NULL, place, error) : NULL;
    if (node && !join_past_stages(line->draft, cutter, node, LOOM_FRAME | LOOM_TRIGGERS, error))
        return false;
    while (node && rest && *rest) {
        const char *name = strsep(&rest, "=");
        if (!rest)
            return PLACE_FAIL(place, error, "expected TYPE:OPTION=VALUE,OPTION=VALUE");
        Value value = {.text = rest, .place = place};
        rest = split_value(rest);
        int index = option_index(node->type, name);
        if (index >= 0 && node->values[index].text)
            return PLACE_FAIL(place, error, "\"%s\" is repeated", name);
        if (!draft_set_option(node, name, value, error))
            return false;
    }
    return node;
}

/* A video becomes events, unless a stage does so itself or takes frames. */
static bool append_source(Pipeline *line, const char *path, TextList stages, LoomError *error)
{
    Place place = {.label = "IN"};
    bool video = is_video_path(path);
    line->reader =
        append(line, "reader", video ? "frame_reader" : "event_reader", NULL, place, error);
    if (!line->reader || !set(line->reader, "path", path, error))
        return false;
    const char *text = stages.count ? stages.items[0] : "";
    char name[PLAN_MAX_NAME + 1];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(text, ":"), text);
    const LoomNodeType *first = catalog_find(&line->draft->plan->catalog, name, &(LoomError){0});
    return !video || (first && first->inputs && first->inputs->kinds & LOOM_FRAME) ||
           append(line, NULL, "video_to_events", NULL, place, error);
}

/* A copy loses nothing that the target can hold, and says what it cannot. */
static bool tune_copy(const Pipeline *line, const char *path, LoomError *error)
{
    DraftNode *reader = line->reader;
    bool plain = line->draft->node_count == 2;
    if (option_index(reader->type, "report_rest") < 0)
        return true;
    /* These two need no size, so a file need not be read twice to find it. */
    bool sizeless = plain && has_extension(path, ".csv|.npy") &&
                    strcmp(reader->values[option_index(reader->type, "path")].text, "-") != 0;
    return set(reader, "report_rest", "true", error) &&
           (!sizeless || set(reader, "measure", "false", error)) &&
           (!plain || set(reader, "outside", "keep", error));
}

/* Once the writer's format is known. */
static bool join_companions(const Pipeline *line, const char *path, LoomError *error)
{
    const DraftNode *writer = line->writer;
    if (!writer || strcmp(writer->type->name, "event_writer") != 0)
        return true;
    unsigned kinds =
        event_file_kinds(path, writer->values[option_index(writer->type, "format")].text);
    /* Frames would no longer fit events that a stage may have moved. */
    for (const DraftNode *stage = line->cutter; stage && ++stage < writer;)
        kinds &= is_subsampler(stage->type) ? ~0U : ~(unsigned)LOOM_FRAME;
    return join_past_stages(line->draft, line->cutter, writer, kinds, error);
}

static bool append_writer(Pipeline *line, const char *type_name, const char *path, LoomError *error)
{
    bool of_events = strcmp(type_name, "event_writer") == 0;
    DraftNode *writer =
        append(line, "writer", type_name,
               of_events && output_index(line->last, "events") >= 0 ? "events" : NULL,
               (Place){.label = "OUT"}, error);
    line->writer = writer;
    if (!writer || !set(writer, "path", path, error))
        return false;
    if (of_events)
        return tune_copy(line, path, error);
    /* Boxes are drawn over the events of their windows. */
    return writer->input_edges[0] != PLAN_LOOSE || !line->cutter ||
           join(line->draft, line->cutter, "events", writer, error);
}

/* Dense kinds have no writer: they leave through a tap, whose text this sets. */
static bool append_sink(Pipeline *line, const char *path, const char **tap, LoomError *error)
{
    const DraftNode *last = line->last;
    if (!port_count(last->type->outputs))
        return PLACE_FAIL(last->place, error, "%s gives nothing to write", last->name);
    const LoomPort *output = &last->type->outputs[line->port];
    unsigned kinds = output->kinds;
    char known[400] = "";
    for (const char *const *name = writers; *name; name++) {
        const LoomNodeType *type = catalog_find(&line->draft->plan->catalog, *name, error);
        unsigned taken = 0;
        for (int port = 0; type && port < port_count(type->inputs); port++)
            taken |= type->inputs[port].kinds & ~(port ? LOOM_IMU | LOOM_TRIGGERS : 0U);
        if (!(taken & kinds))
            continue;
        const LoomOption *option = &type->options[option_index(type, "path")];
        if (option_parse(option, path, NULL, error))
            return append_writer(line, *name, path, error);
        const char *list = option->extensions;
        for (char extension[OPTION_TEXT_BYTES]; next_alternative(&list, extension);)
            list_append(known, sizeof known, extension);
    }
    if (!(kinds & (LOOM_EVENTS | LOOM_BOXES))) {
        if (has_extension(path, ".npy"))
            return (*tap = arena_printf(&line->draft->arena, error, "%s.%s=%s", last->name,
                                        output->name, path));
        list_append(known, sizeof known, ".npy");
    }
    char names[KINDS_TEXT_BYTES];
    return loom_fail(error, "%.300s: %s gives %s, so expected a path ending in %s", path,
                     last->name, kinds_text(kinds, names), known);
}

static bool apply_plain_setting(const Pipeline *line, const Setting *setting, LoomError *error)
{
    Place place = setting->value.place;
    Value *of_run = draft_run_value(line->draft, setting->name);
    if (of_run || strcmp(setting->name, "weights") == 0) {
        *(of_run ? of_run : &line->draft->weights) = setting->value;
        return true;
    }
    DraftNode *taker = NULL;
    Nearest nearest = {.wanted = setting->name};
    DraftNode *const ends[] = {line->reader, line->writer, NULL};
    for (DraftNode *const *end = ends; *end; end++) {
        DraftNode *node = *end;
        for (int i = 0; i < option_count(node->type); i++)
            nearest_offer(&nearest, node->type->options[i].name);
        if (option_index(node->type, setting->name) < 0)
            continue;
        if (taker)
            return PLACE_FAIL(place, error, "two nodes have this option; write %s.%s or %s.%s",
                              taker->name, setting->name, node->name, setting->name);
        taker = node;
    }
    if (taker)
        return draft_set_option(taker, setting->name, setting->value, error);
    for (int i = 0; i < line->draft->node_count; i++) {
        const DraftNode *stage = &line->draft->nodes[i];
        if (option_index(stage->type, setting->name) >= 0)
            return PLACE_FAIL(place, error, "this is an option of a stage; write %s:%s=...",
                              stage->type->name, setting->name);
    }
    nearest_fail(&nearest, error, "neither the reader nor the writer has an option \"%s\"",
                 setting->name);
    return place_blame(place, error);
}

static bool apply_settings(const Pipeline *line, TextList texts, LoomError *error)
{
    const Setting *settings = draft_parse_settings(line->draft, texts, error);
    for (size_t i = 0; settings && i < texts.count; i++)
        if (settings[i].node ? !draft_apply_setting(line->draft, &settings[i], error)
                             : !apply_plain_setting(line, &settings[i], error))
            return false;
    return settings;
}

static Plan *finish_with_tap(Draft *draft, PlanRequest request, const char *tap, LoomError *error)
{
    const char **taps = arena_alloc(&draft->arena, (request.taps.count + 1) * sizeof *taps, error);
    if (!taps)
        return NULL;
    for (size_t i = 0; i < request.taps.count; i++)
        taps[i] = request.taps.items[i];
    taps[request.taps.count] = tap;
    request.taps = (TextList){taps, request.taps.count + (tap != NULL)};
    return draft_finish(draft, &request, error);
}

Plan *plan_convert(const char *input, const char *output, TextList stages, int cores,
                   const PlanRequest *request, LoomError *error)
{
    Pipeline line = {.draft = draft_new(request, error)};
    bool good = line.draft && append_source(&line, input, stages, error);
    /* Across cores, larger messages save wake-ups; on one, small ones stay in its cache. */
    if (good && cores > 1 && option_index(line.reader->type, "batch") >= 0)
        good = set(line.reader, "batch", "131072", error);
    for (size_t i = 0; good && i < stages.count; i++)
        good = append_stage(&line, stages.items[i], error);
    const char *tap = NULL;
    good = good && append_sink(&line, output, &tap, error) &&
           apply_settings(&line, request->settings, error) && join_companions(&line, output, error);
    Plan *plan = good ? finish_with_tap(line.draft, *request, tap, error) : NULL;
    draft_free(line.draft);
    return plan;
}

/* Its first port of boxes, from `first` on; or NULL. */
static const LoomPort *port_of_boxes(const LoomPort *ports, int first)
{
    for (int port = first; port < port_count(ports); port++)
        if (ports[port].kinds == LOOM_BOXES)
            return &ports[port];
    return NULL;
}

/* Leads the boxes that travel beside a chain through its last node, if that takes any. */
static bool carry_boxes(Pipeline *line, const DraftNode **carrier, LoomError *error)
{
    const DraftNode *node = line->last;
    const LoomPort *input = port_of_boxes(node->type->inputs, node->input_edges[0] != PLAN_LOOSE);
    const LoomPort *output = *carrier ? port_of_boxes((*carrier)->type->outputs, 1) : NULL;
    if (!input || !output)
        return true;
    if (node->input_edges[input - node->type->inputs] == PLAN_LOOSE &&
        !join_ports(line->draft, *carrier, output->name, node, input->name, error))
        return false;
    if (port_of_boxes(node->type->outputs, 1))
        *carrier = node;
    return true;
}

Plan *plan_chain(TextList stages, const PlanRequest *request, LoomError *error)
{
    Pipeline line = {.draft = draft_new(request, error)};
    const DraftNode *carrier = NULL;
    bool good = line.draft;
    for (size_t i = 0; good && i < stages.count; i++) {
        if (line.last && !port_count(line.last->type->outputs) && carrier)
            line.last = NULL;
        good = append_stage(&line, stages.items[i], error) && carry_boxes(&line, &carrier, error);
        if (good && i == 0) {
            line.reader = line.last;
            carrier = port_of_boxes(line.reader->type->outputs, 1) ? line.reader : NULL;
        }
    }
    good = good && apply_settings(&line, request->settings, error);
    Plan *plan = good ? draft_finish(line.draft, request, error) : NULL;
    draft_free(line.draft);
    return plan;
}
