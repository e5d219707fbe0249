#include "graph/compare.h"

#include <cJSON.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *shown(const cJSON *item)
{
    return !item ? "nothing" : cJSON_IsString(item) ? item->valuestring : "something";
}

/* The loader puts a folder before these, which depends on where the host keeps its files. */
static bool is_same_found_file(const char *path, const cJSON *ours, const cJSON *theirs)
{
    bool found = strcmp(path, ".plugins") == 0 || strcmp(path, ".weights") == 0 ||
                 fnmatch(".nodes.*.script", path, 0) == 0;
    return found && cJSON_IsString(ours) && cJSON_IsString(theirs) &&
           strcmp(basename(ours->valuestring), basename(theirs->valuestring)) == 0;
}

static bool compare(const char *path, const cJSON *ours, const cJSON *theirs, LoomError *error);

static bool compare_members(const char *path, const cJSON *ours, const cJSON *theirs,
                            LoomError *error)
{
    for (int side = 0; side < 2; side++) {
        for (const cJSON *item = (side ? theirs : ours)->child; item; item = item->next) {
            char below[256];
            snprintf(below, sizeof below, "%.150s.%.100s", path, item->string);
            const cJSON *own = cJSON_GetObjectItemCaseSensitive(ours, item->string);
            if ((!side || !own) &&
                !compare(below, own, cJSON_GetObjectItemCaseSensitive(theirs, item->string), error))
                return false;
        }
    }
    return true;
}

static bool compare(const char *path, const cJSON *ours, const cJSON *theirs, LoomError *error)
{
    bool both = ours && theirs;
    if (both && cJSON_IsObject(ours) && cJSON_IsObject(theirs))
        return compare_members(path, ours, theirs, error);
    if (!both || !cJSON_IsArray(ours) || !cJSON_IsArray(theirs))
        return cJSON_Compare(ours, theirs, true) ||
               (both && is_same_found_file(path, ours, theirs)) ||
               loom_fail(error, "for %s it has %.300s, and the first process %.300s",
                         *path ? path + 1 : "a graph", shown(theirs), shown(ours));
    for (ours = ours->child, theirs = theirs->child; ours || theirs;
         ours = ours->next, theirs = theirs->next)
        if (!compare(path, ours, theirs, error) || !ours || !theirs)
            return false;
    return true;
}

/* Nodes are known by their indexes. */
static bool compare_order(const cJSON *ours, const cJSON *theirs, LoomError *error)
{
    ours = cJSON_GetObjectItemCaseSensitive(ours, "nodes")->child;
    theirs = cJSON_GetObjectItemCaseSensitive(theirs, "nodes")->child;
    for (; ours && theirs; ours = ours->next, theirs = theirs->next)
        if (strcmp(ours->string, theirs->string) != 0)
            return loom_fail(error, "it lists the nodes in another order");
    return true;
}

bool plan_compare(const Plan *plan, const char *text, size_t bytes, LoomError *error)
{
    char *own_text = plan_to_text(plan, error);
    if (!own_text)
        return false;
    cJSON *ours = cJSON_Parse(own_text), *theirs = cJSON_ParseWithLength(text, bytes);
    bool same = compare("", ours, theirs, error) && compare_order(ours, theirs, error);
    cJSON_Delete(ours);
    cJSON_Delete(theirs);
    free(own_text);
    return same || loom_fail_in(error, "its graph or parameters differ");
}
