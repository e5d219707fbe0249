#include "graph/copies.h"

#include <string.h>

#include "base/listing.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/shipped.h"

static bool is_unused_graph(const Draft *draft, const char *path)
{
    if (!is_file(path))
        return false;
    for (const FileUse *use = draft->files; use; use = use->next)
        if (same_file(use->path, path))
            return false;
    cJSON *root = source_read(path, &(size_t){SOURCE_MAX_BYTES}, &(LoomError){0});
    bool graph = cJSON_HasObjectItem(root, "nodes") && cJSON_HasObjectItem(root, "edges");
    cJSON_Delete(root);
    return graph;
}

void note_ignored_copy(Draft *draft, const char *graph)
{
    Arena *arena = &draft->arena;
    LoomError ignored;
    bool own = !shipped_name(SHELF_GRAPHS, graph, arena);
    for (const FileUse *use = draft->files; use; use = use->next) {
        const char *name = shipped_name(SHELF_GRAPHS, use->path, arena);
        const char *spellings[] = {name, name ? basename(name) : NULL};
        for (size_t i = 0; name && i < COUNT_OF(spellings); i++) {
            const char *copy = path_beside(own ? graph : "", spellings[i], arena, &ignored);
            if (!copy || !is_unused_graph(draft, copy))
                continue;
            const char *remedy = !strchr(name, '/') ? "give the copy's whole name, "
                                 : own              ? "put the copy beside the graph as "
                                       : "copy the graph too, with the part beside it as ";
            draft_warn(draft, "%s is not used, and the shipped one is; to use it, %s%s", copy,
                       remedy, name);
            break;
        }
    }
}
