/* What a shell may complete a word to. It loads no plugin, since Tab must not run a graph's code.
 */
#include <stdio.h>
#include <string.h>

#include "base/listing.h"
#include "base/shipped.h"
#include "command.h"
#include "graph/draft.h"
#include "sweep/sweep.h"

static void offer(const char *begun, const char *word, size_t length, const char *ending)
{
    if (strlen(begun) <= length && strncmp(word, begun, strlen(begun)) == 0)
        printf("%.*s%s\n", (int)length, word, ending);
}

static void offer_shipped(const char *begun, Shelf shelf, Arena *arena)
{
    TextList names = shipped_names(shelf, arena);
    for (size_t i = 0; i < names.count; i++)
        offer(begun, names.items[i], strlen(names.items[i]), "");
}

static void offer_graph_parameters(const char *begun, const char *graph, Arena *arena)
{
    LoomError ignored;
    const char *path = shipped_unless_there(SHELF_GRAPHS, graph, graph, arena);
    cJSON *root = is_file(path) ? source_read(path, &(size_t){SOURCE_MAX_BYTES}, &ignored) : NULL;
    Place parameters = place_member((Place){path, root, root}, "parameters");
    FOR_MEMBERS (member, parameters) {
        const char *name = member.item->string;
        if (name && check_name(name, member, &ignored))
            offer(begun, name, strlen(name), "=");
    }
    cJSON_Delete(root);
}

static void offer_sweep_parameters(const char *begun, const char *path)
{
    static const char *const of_all[] = {"output", "seeds", "methods", NULL};
    Sweep *sweep = sweep_load(path, &(PlanRequest){.allow_unset = true}, &(LoomError){0});
    for (size_t i = 0; sweep && i < sweep->parameters.count; i++)
        offer(begun, sweep->parameters.items[i].name, strlen(sweep->parameters.items[i].name), "=");
    for (const char *const *name = of_all; *name; name++)
        offer(begun, *name, strlen(*name), "=");
    sweep_free(sweep);
}

static void offer_types(const char *begun)
{
    Catalog catalog;
    catalog_open(&catalog, &(LoomError){0});
    for (int i = 0; i < catalog.type_count; i++)
        offer(begun, catalog.types[i]->name, strlen(catalog.types[i]->name), "");
    catalog_close(&catalog);
}

/* The command's usage says what its arguments are. `earlier` are those before the word. */
static void offer_argument(const Command *command, const char *begun, TextList earlier)
{
    Arena arena = {0};
    bool graph = strstr(command->usage, "GRAPH"), sweep = strstr(command->usage, "SWEEP");
    if ((graph || sweep) && !earlier.count)
        offer_shipped(begun, graph ? SHELF_GRAPHS : SHELF_SWEEPS, &arena);
    else if (graph && command->takes_settings)
        offer_graph_parameters(begun, earlier.items[0], &arena);
    else if (sweep)
        offer_sweep_parameters(begun, earlier.items[0]);
    else if (earlier.count >= command->required &&
             (strstr(command->usage, "TYPE") || strstr(command->usage, "STAGE")))
        offer_types(begun);
    arena_free(&arena);
}

static void offer_for(const Command *command, TextList words)
{
    const char *begun = words.items[words.count - 1], *earlier[SOURCE_MAX_MEMBERS];
    size_t count = 0;
    const FlagRow *awaiting = NULL; /* its value */
    for (size_t i = 0; i + 1 < words.count && count < SOURCE_MAX_MEMBERS; i++) {
        if (!awaiting && words.items[i][0] != '-')
            earlier[count++] = words.items[i];
        awaiting = NULL;
        for (const FlagRow *row = flag_rows; row->flag; row++)
            awaiting = row->value && !strcmp(row->option.name, words.items[i]) ? row : awaiting;
    }
    if (awaiting) {
        for (const char *choice = awaiting->option.choices; choice; choice = strchr(choice, '|')) {
            choice += *choice == '|';
            offer(begun, choice, strcspn(choice, "|"), "");
        }
    } else if (*begun == '-') {
        for (const FlagRow *row = flag_rows; row->flag; row++)
            if (command_takes(command, row))
                offer(begun, row->option.name, strlen(row->option.name), "");
    } else {
        offer_argument(command, begun, (TextList){earlier, count});
    }
}

static Exit complete(const Call *call)
{
    TextList words = call->arguments;
    for (const Command *const *command = commands; *command; command++) {
        const char *name = (*command)->name;
        if ((*command)->about && words.count == 1)
            offer(words.items[0], name, strlen(name), "");
        else if ((*command)->about && strcmp(words.items[0], name) == 0)
            offer_for(*command, (TextList){words.items + 1, words.count - 1});
    }
    return EXIT_DONE;
}

const Command command_complete = {
    .name = "complete",
    .usage = "-- WORD...",
    .help = "Lists what the last word of an evloom command may become, for a shell's completion.\n",
    .required = 1,
    .optional = SOURCE_MAX_MEMBERS,
    .run = complete,
};
