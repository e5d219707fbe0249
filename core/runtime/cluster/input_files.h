/* Whether the hosts of a run have the same contents under the paths that its graph reads. */
#ifndef RUNTIME_CLUSTER_INPUT_FILES_H
#define RUNTIME_CLUSTER_INPUT_FILES_H

#include "base/list.h"
#include "datasets/digest.h"
#include "graph/plan.h"

typedef struct {
    const char *path;
    bool plugin;
    Digest digest;      /* empty where it is absent, or of no concern */
    const char *holder; /* the process whose digest that is */
} ComparedFile;

/* In the same order in every process. Zeroed, there are none. */
typedef struct {
    LIST(ComparedFile) list;
} InputFiles;

/* The first process reads all that it has, and the others what their own nodes use. */
bool input_files_read(InputFiles *files, const Plan *plan, LoomError *error);

/* With another process's digests. A failure names the file. */
bool input_files_compare(const InputFiles *files, const Digest *theirs, size_t count,
                         LoomError *error);

/* Once they agree: takes those that were missing, for comparing with later processes. */
void input_files_learn(InputFiles *files, const Digest *theirs, const char *holder);

void input_files_free(InputFiles *files);

#endif
