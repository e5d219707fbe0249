/* The graphs and sweeps that come with evloom: their list, their paths and their misspellings. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/listing.h"
#include "base/shipped.h"
#include "command.h"
#include "graph/nearest.h"
#include "graph/source.h"

TextList shipped_names(Shelf shelf, Arena *arena)
{
    LoomError ignored;
    const char *folder = shipped_folder(shelf, arena);
    Listing listing = {0};
    if (!folder || !folder_list(folder, arena, &listing, &ignored))
        return (TextList){0};
    size_t count = 0;
    for (size_t i = 0; i < listing.count; i++) {
        const char *file = listing.names[i];
        const char *name = arena_printf(arena, &ignored, "%.*s", (int)strcspn(file, "."), file);
        if (name && name_matches(file, "*.json"))
            listing.names[count++] = name;
    }
    return (TextList){listing.names, count};
}

/* The file that a command would take for this name, or NULL. */
static const char *path_of(Shelf shelf, const char *name, Arena *arena)
{
    const char *path = shipped_unless_there(shelf, name, name, arena);
    return access(path, F_OK) == 0 ? path : NULL;
}

static bool fail_unknown(Shelf shelf, const char *kind, const char *name, Arena *arena,
                         LoomError *error)
{
    Nearest nearest = {.wanted = name};
    TextList names = shipped_names(shelf, arena);
    for (size_t i = 0; i < names.count; i++)
        nearest_offer(&nearest, names.items[i]);
    return nearest_fail(&nearest, error, "there is no file or shipped %s \"%s\"", kind, name);
}

bool check_shipped_name(const Command *command, const Call *call, LoomError *error)
{
    bool graph = strstr(command->usage, "GRAPH"), sweep = strstr(command->usage, "SWEEP");
    if (!(graph || sweep) || !call->arguments.count)
        return true;
    const char *name = call->arguments.items[0];
    Shelf shelf = graph ? SHELF_GRAPHS : SHELF_SWEEPS;
    Arena arena = {0};
    bool good = strpbrk(name, "./") || path_of(shelf, name, &arena);
    if (!good && graph && path_of(SHELF_SWEEPS, name, &arena))
        loom_fail(error, "%s is a sweep, which `evloom sweep` runs", name);
    else if (!good)
        fail_unknown(shelf, graph ? "graph" : "sweep", name, &arena, error);
    arena_free(&arena);
    return good;
}

static bool print_shelf(Shelf shelf, const char *heading, Arena *arena, LoomError *error)
{
    const char *folder = shipped_folder(shelf, arena);
    if (!folder)
        return loom_fail(error, "the %s that come with evloom are not installed", shelf.folder);
    printf("%s, in %s:\n", heading, folder);
    TextList names = shipped_names(shelf, arena);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *path = arena_printf(arena, error, "%s/%s%s", folder, name, shelf.extension);
        cJSON *root = path ? source_read(path, &(size_t){SOURCE_MAX_BYTES}, error) : NULL;
        if (!root)
            return false;
        const cJSON *words = cJSON_GetObjectItem(root, "about");
        const char *about =
            cJSON_GetStringValue(words ? words : cJSON_GetObjectItem(root, "title"));
        const char *stop = about ? strstr(about, ". ") : NULL; /* its first sentence is enough */
        printf("  %-21s %.*s\n", name, stop ? (int)(stop + 1 - about) : -1, about ? about : "");
        cJSON_Delete(root);
    }
    return true;
}

static bool print_path(const char *name, Arena *arena, LoomError *error)
{
    const char *path = path_of(SHELF_GRAPHS, name, arena);
    if (path)
        puts(path);
    return path || fail_unknown(SHELF_GRAPHS, "graph", name, arena, error);
}

static Exit graphs(const Call *call)
{
    LoomError error;
    Arena arena = {0};
    bool named = call->arguments.count;
    bool done = named
                    ? print_path(call->arguments.items[0], &arena, &error)
                    : print_shelf(SHELF_GRAPHS, "Graphs for `evloom run`", &arena, &error) &&
                          print_shelf(SHELF_SWEEPS, "\nSweeps for `evloom sweep`", &arena, &error);
    arena_free(&arena);
    return done ? EXIT_DONE : fail_with(named ? EXIT_WRONG_CALL : EXIT_FAILED, &error);
}

const Command command_graphs = {
    .name = "graphs",
    .usage = "[GRAPH]",
    .about = "list the graphs and sweeps that come with evloom",
    .help = "Lists the shipped graphs and sweeps, or prints the path of one graph, to start\n"
            "your own from.\n\n"
            "  cp \"$(evloom graphs hybrid_detect)\" mine.json\n",
    .optional = 1,
    .run = graphs,
};
