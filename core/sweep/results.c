#include "sweep/results.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/output_file.h"
#include "base/text_file.h"
#include "sweep/inputs.h"
#include "sweep/reads.h"

#define RESULT "result.json"

RunPath run_path(const Sweep *sweep, const Run *run, const char *name)
{
    RunPath path;
    snprintf(path.text, sizeof path.text, "%s/runs/%s%s%s", sweep->folder, run->key,
             name ? "/" : "", name ? name : "");
    return path;
}

bool results_make_folder(const Sweep *sweep, LoomError *error)
{
    char runs[PATH_MAX], mark[PATH_MAX];
    snprintf(runs, sizeof runs, "%s/runs", sweep->folder);
    snprintf(mark, sizeof mark, "%s/" SWEEP_MARK, sweep->folder);
    int file = -1;
    bool made = (mkdir(sweep->folder, 0777) == 0 || errno == EEXIST) &&
                (file = open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) >= 0 &&
                (mkdir(runs, 0777) == 0 || errno == EEXIST);
    if (!made)
        fail_errno(error, "cannot make the folder %.800s", sweep->folder);
    if (file >= 0)
        close(file);
    return made;
}

static cJSON *read_json(const char *path, LoomError *error)
{
    struct stat status;
    size_t bytes = stat(path, &status) == 0 ? (size_t)status.st_size : 0;
    char *text = whole_file_read(path, bytes, &bytes, error);
    cJSON *root = text ? cJSON_Parse(text) : NULL;
    if (text && !root)
        loom_fail(error, "%.800s is damaged", path);
    free(text);
    return root;
}

static cJSON *stages_of(const Run *run)
{
    return cJSON_GetObjectItem(run->result, "stages");
}

static bool is_fresh(Sweep *sweep, const Run *run)
{
    const char *stored = cJSON_GetStringValue(cJSON_GetObjectItem(run->result, "reads"));
    Digest now;
    return stored && reads_digest(sweep, run, &now, &(LoomError){0}) &&
           strcmp(stored, now.text) == 0;
}

void result_read(Sweep *sweep, Run *run)
{
    cJSON_Delete(run->result);
    run->result = read_json(run_path(sweep, run, RESULT).text, &(LoomError){0});
    bool sound =
        cJSON_GetNumberValue(cJSON_GetObjectItem(run->result, "format")) == RESULT_FORMAT &&
        cJSON_IsArray(stages_of(run)) && result_stages(run) <= sweep->stage_count;
    for (size_t i = 0; sound && i < result_stages(run); i++)
        sound = cJSON_IsObject(cJSON_GetObjectItem(result_of_stage(run, i), "metrics"));
    if (!sound || (result_is_whole(sweep, run) && !is_fresh(sweep, run))) {
        cJSON_Delete(run->result);
        run->result = NULL;
    }
}

size_t result_stages(const Run *run)
{
    return (size_t)cJSON_GetArraySize(stages_of(run));
}

bool result_is_whole(const Sweep *sweep, const Run *run)
{
    return result_stages(run) == sweep->stage_count;
}

const char *result_status(const Sweep *sweep, const Run *run)
{
    return result_is_whole(sweep, run) ? "finished" : result_failure(run) ? "failed" : "pending";
}

const char *result_failure(const Run *run)
{
    return cJSON_GetStringValue(cJSON_GetObjectItem(run->result, "failure"));
}

const cJSON *result_of_stage(const Run *run, size_t stage)
{
    return cJSON_GetArrayItem(stages_of(run), (int)stage);
}

static bool renew(Run *run, bool forget)
{
    cJSON_DeleteItemFromObject(run->result, "failure");
    if (run->result && !forget)
        return true;
    cJSON_Delete(run->result);
    run->result = cJSON_CreateObject();
    return cJSON_AddNumberToObject(run->result, "format", RESULT_FORMAT) &&
           cJSON_AddArrayToObject(run->result, "stages");
}

/* `whole` is false if memory ran out on the way here. */
static bool store(const Sweep *sweep, const Run *run, bool whole, LoomError *error)
{
    char *text = whole ? cJSON_Print(run->result) : NULL;
    if (!text)
        return loom_fail(error, "out of memory");
    OutputFile *file = output_file_open(run_path(sweep, run, RESULT).text, error);
    bool stored = file && output_file_printf(file, error, "%s\n", text) &&
                  output_file_sync(file, error) && output_file_commit(file, error);
    output_file_close(file);
    free(text);
    return stored;
}

bool result_add_stage(Sweep *sweep, Run *run, const char *stats, double cpu_seconds,
                      cJSON *warnings, LoomError *error)
{
    size_t stage = result_stages(run);
    TextList words = run->settings[stage];
    bool last = stage + 1 == sweep->stage_count;
    Digest reads;
    bool ready = !last || (reads_end(sweep, run, error) && reads_digest(sweep, run, &reads, error));
    cJSON *metrics = ready && renew(run, false) ? read_json(stats, error) : NULL;
    if (!metrics) {
        cJSON_Delete(warnings);
        return false;
    }
    cJSON_AddItemToArray(stages_of(run), metrics);
    bool whole = cJSON_AddItemToObject(metrics, "warnings", warnings) &&
                 (!last || cJSON_AddStringToObject(run->result, "reads", reads.text)) &&
                 cJSON_AddNumberToObject(metrics, "cpu_seconds", cpu_seconds) &&
                 cJSON_AddStringToObject(metrics, "name", sweep->stages[stage].name) &&
                 cJSON_AddStringToObject(metrics, "graph", sweep->stages[stage].graph) &&
                 cJSON_AddItemToObject(metrics, "settings",
                                       cJSON_CreateStringArray(words.items, (int)words.count));
    unlink(stats);
    return store(sweep, run, whole, error);
}

bool result_add_failure(const Sweep *sweep, Run *run, const char *cause, bool forget,
                        LoomError *error)
{
    bool whole = renew(run, forget) && cJSON_AddStringToObject(run->result, "failure", cause);
    return store(sweep, run, whole, error);
}
