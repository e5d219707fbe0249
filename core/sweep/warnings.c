#include "sweep/warnings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sweep/results.h"

#define PREFIX "evloom: warning: "
#define NUMERALS "0123456789."

cJSON *warnings_in_log(const char *path, off_t offset)
{
    cJSON *warnings = cJSON_CreateArray();
    FILE *log = fopen(path, "re");
    if (!log)
        return warnings;
    char *line = NULL;
    size_t room = 0;
    fseeko(log, offset, SEEK_SET);
    while (warnings && cJSON_GetArraySize(warnings) < WARNINGS_MOST &&
           getline(&line, &room, log) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *mark = strstr(line, PREFIX); /* a script may have left a line unfinished */
        if (mark)
            cJSON_AddItemToArray(warnings, cJSON_CreateString(mark + strlen(PREFIX)));
    }
    free(line);
    fclose(log);
    return warnings;
}

static bool are_alike(const char *a, const char *b)
{
    do {
        a += strspn(a, NUMERALS);
        b += strspn(b, NUMERALS);
    } while (*a++ == *b++ && a[-1]);
    return a[-1] == b[-1];
}

static void note(Warnings *warnings, const Run *run, const char *text)
{
    Warning *kind = warnings->items, *end = kind + warnings->count;
    while (kind < end && !are_alike(kind->text, text))
        kind++;
    if (kind == warnings->items + WARNINGS_MOST)
        return;
    if (kind == end)
        warnings->items[warnings->count++] = (Warning){text, .first = run};
    kind->runs += kind->last != run;
    kind->last = run;
}

Warnings warnings_gather(const Sweep *sweep)
{
    Warnings warnings = {0};
    for (const Run *run = sweep->runs.items; run < sweep->runs.items + sweep->runs.count; run++)
        for (size_t stage = 0; stage < result_stages(run); stage++) {
            const cJSON *said = cJSON_GetObjectItem(result_of_stage(run, stage), "warnings");
            for (const cJSON *text = said ? said->child : NULL; text; text = text->next)
                if (cJSON_IsString(text))
                    note(&warnings, run, text->valuestring);
        }
    return warnings;
}

RunName warning_source(const Sweep *sweep, const Warning *warning)
{
    RunName name = run_name(sweep, warning->first);
    size_t used = strlen(name.text), more = warning->runs - 1;
    if (more)
        snprintf(name.text + used, sizeof name.text - used, " and %zu more run%s", more,
                 more > 1 ? "s" : "");
    return name;
}
