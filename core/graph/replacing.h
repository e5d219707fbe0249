/* Files that an output must not replace, although the run does not read them. */
#ifndef GRAPH_REPLACING_H
#define GRAPH_REPLACING_H

#include "graph/draft.h"

/* Refuses an output that is write-protected, or the labels of a recording that is read. */
bool check_replacing(const FileUse *files, LoomError *error);

/* Refuses a tap's path that holds a table of events or labels, unless a tap wrote it. */
bool check_tap_replacing(const char *path, LoomError *error);

/* Refuses a path for stats or a trace that holds anything else, unless it ends in .json. */
bool check_report_replacing(const char *path, LoomError *error);

/* Refuses a path for a training's log that holds anything else, such as a recording in CSV. */
bool check_log_replacing(const char *path, LoomError *error);

#endif
