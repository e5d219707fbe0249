#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "graph/describe.h"
#include "graph/options.h"
#include "graph/train_settings.h"

static const char *default_of(const LoomOption *option)
{
    if (!option->fallback)
        return "required";
    return *option->fallback ? option->fallback : "none";
}

/* In a table's cell. */
static void put_cell(const char *text)
{
    for (; *text; text++)
        printf(strchr("|<*\\", *text) ? "\\%c" : "%c", *text);
}

static void print_ports(const char *side, const LoomPort *ports, bool markdown)
{
    for (const LoomPort *port = ports; port && port->name; port++) {
        char kinds[KINDS_TEXT_BYTES];
        printf(markdown ? "- %s `%s` (%s%s)" : "  %-6s %s (%s%s)", side, port->name,
               kinds_text(port->kinds, kinds), port->optional ? ", optional" : "");
        printf("%s%s\n", port->about ? ": " : "", port->about ? port->about : "");
    }
}

static void print_for_terminal(const LoomNodeType *type)
{
    printf("%s: %s\n\n", type->name, type->about);
    print_ports("input", type->inputs, false);
    print_ports("output", type->outputs, false);
    for (const LoomOption *option = type->options; option && option->name; option++) {
        char room[OPTION_TEXT_BYTES];
        printf("\n  %-16s %s\n  %-16s %s; %s%s%s\n", option->name, option->about, "",
               option_expectation(option, room), option->fallback ? "by default " : "",
               default_of(option), option->recorded ? ", or as the weights record" : "");
    }
}

static void print_section(const LoomNodeType *type)
{
    printf("\n## %s\n\n%s\n%s", type->name, type->about, type->inputs || type->outputs ? "\n" : "");
    print_ports("input", type->inputs, true);
    print_ports("output", type->outputs, true);
    if (option_count(type))
        printf("\n| option | meaning | accepts | default |\n|---|---|---|---|\n");
    for (const LoomOption *option = type->options; option && option->name; option++) {
        char room[OPTION_TEXT_BYTES];
        printf("| `%s` | ", option->name);
        put_cell(option->about);
        printf(" | %s | ", option_expectation(option, room));
        put_cell(default_of(option));
        printf("%s |\n", option->recorded ? " (recorded)" : option->unbound ? " (free)" : "");
    }
}

static void print_page(const Catalog *catalog)
{
    printf("# Node types\n\n"
           "`make reference` writes this page from the nodes' option tables, and `evloom nodes "
           "TYPE` prints\none entry. [Trained weights](graphs.md#weights) supply the options of "
           "their model's nodes unless those are given.\nThey supply a *recorded* option to any "
           "node, and a *free* one to none.\n\n| type | what it does |\n|---|---|\n");
    for (int i = 0; i < catalog->type_count; i++) {
        printf("| [%s](#%s) | ", catalog->types[i]->name, catalog->types[i]->name);
        put_cell(catalog->types[i]->about);
        printf(" |\n");
    }
    for (int i = 0; i < catalog->type_count; i++)
        print_section(catalog->types[i]);
    print_section(&train_type);
}

static Exit print_and_free(char *text, const LoomError *error)
{
    if (!text)
        return fail_with(EXIT_FAILED, error);
    puts(text);
    free(text);
    return EXIT_DONE;
}

static Exit describe(const Catalog *catalog, const Call *call)
{
    LoomError error;
    const char *name = call->arguments.count ? call->arguments.items[0] : NULL;
    const LoomNodeType *type = NULL;
    if (name)
        type = strcmp(name, "train") == 0 ? &train_type : catalog_find(catalog, name, &error);
    if (name && !type)
        return fail_with(EXIT_WRONG_CALL, &error);
    if (call->flags & FLAG_SCHEMA)
        return print_and_free(describe_as_schema(catalog, &error), &error);
    if (call->flags & FLAG_JSON)
        return print_and_free(describe_as_json(catalog, type, &error), &error);
    bool markdown = call->flags & FLAG_MARKDOWN;
    if (type)
        (markdown ? print_section : print_for_terminal)(type);
    else if (markdown)
        print_page(catalog);
    else
        for (int i = 0; i < catalog->type_count; i++)
            printf("%-20s %s\n", catalog->types[i]->name, catalog->types[i]->about);
    return EXIT_DONE;
}

static Exit nodes(const Call *call)
{
    LoomError error;
    Catalog catalog;
    bool loaded = catalog_open(&catalog, &error);
    for (size_t i = 0; loaded && i < call->request.plugins.count; i++)
        loaded = catalog_add_plugin(&catalog, call->request.plugins.items[i],
                                    (PluginPolicy){.only_read = true, .runs_python = true}, &error);
    Exit status = loaded ? describe(&catalog, call) : fail_with(EXIT_WRONG_CALL, &error);
    catalog_close(&catalog);
    return status;
}

const Command command_nodes = {
    .name = "nodes",
    .usage = "[TYPE]",
    .about = "list the node types, or describe one",
    .help = "Lists the node types. With a TYPE, shows its ports and its options with their units\n"
            "and defaults. `train` stands for a graph's training settings.\n\n"
            "  evloom nodes stacked_histogram\n",
    .optional = 1,
    .flags = FLAG_JSON | FLAG_SCHEMA | FLAG_MARKDOWN,
    .run = nodes,
};
