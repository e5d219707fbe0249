#include "runtime/cluster/input_files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/listing.h"
#include "graph/options.h"
#include "graph/placement.h"

/* A plugin's digest begins with this many letters that stand for its host's kind of processor. */
enum {
    MACHINE_LETTERS = 4
};

static bool add(InputFiles *files, ComparedFile file, bool used, LoomError *error)
{
    size_t at = 0;
    while (at < files->list.count && strcmp(files->list.items[at].path, file.path) != 0)
        at++;
    if (at == files->list.count && !LIST_ADD(&files->list, file, error))
        return false;
    Digest *digest = &files->list.items[at].digest;
    if (!used || *digest->text || !(is_file(file.path) || is_folder(file.path)))
        return true;
    if (!digest_of_input(file.path, DIGEST_SAMPLES, digest, error))
        return false;
    struct utsname system;
    if (file.plugin && uname(&system) == 0)
        memcpy(digest->text, digest_of_text(system.machine).text, MACHINE_LETTERS);
    return true;
}

bool input_files_read(InputFiles *files, const Plan *plan, LoomError *error)
{
    const Placement *placement = plan->placement;
    const char *own = placement->processes[placement->own].name;
    bool good = true;
    for (int i = 0; good && i < plan->catalog.plugin_count; i++)
        good = add(files, (ComparedFile){plan->catalog.plugins[i].path, true, .holder = own}, true,
                   error);
    for (const PlanNode *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
        bool used = !placement->own || placement->copies || strcmp(node->process, own) == 0;
        for (int row = 0; good && row < option_count(node->type); row++)
            if (node->type->options[row].type == LOOM_OPTION_INPUT && node->values[row])
                good = add(files, (ComparedFile){node->values[row], .holder = own}, used, error);
    }
    return good;
}

bool input_files_compare(const InputFiles *files, const Digest *theirs, size_t count,
                         LoomError *error)
{
    if (count != files->list.count)
        return loom_fail(error, "its graph reads another number of files");
    for (const ComparedFile *file = files->list.items; count; count--, file++, theirs++) {
        const char *ours = file->digest.text;
        bool comparable = *ours && *theirs->text &&
                          (!file->plugin || memcmp(ours, theirs->text, MACHINE_LETTERS) == 0);
        if (comparable && memcmp(ours, theirs->text, sizeof *theirs) != 0)
            return loom_fail(error,
                             "its copy of %.500s, or of a file that is read from beside that, "
                             "differs from that of process \"%s\"",
                             file->path, file->holder);
    }
    return true;
}

void input_files_learn(InputFiles *files, const Digest *theirs, const char *holder)
{
    for (size_t i = 0; i < files->list.count; i++) {
        ComparedFile *file = &files->list.items[i];
        if (!*file->digest.text)
            *file = (ComparedFile){file->path, file->plugin, theirs[i], holder};
    }
}

void input_files_free(InputFiles *files)
{
    free(files->list.items);
}
