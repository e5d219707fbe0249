/* One use of a graph file: the names that it may use, and the arrows between them. */
#ifndef GRAPH_SCOPE_H
#define GRAPH_SCOPE_H

#include <sys/stat.h>

#include "graph/parameters.h"
#include "graph/wiring.h"

/* A member of a file's "nodes". */
typedef struct Member {
    Block block;
    bool left_out;
    const struct Scope *part; /* what it includes, if anything */
    struct Member *next;
} Member;

typedef struct Scope {
    Draft *draft;
    const struct Scope *outer;
    Place file;
    struct stat status; /* of the file, to know it under another name */
    const char *prefix; /* before the name of each of its nodes */
    const char *process;
    Value replicas; /* these two as in a DraftNode, for nodes that give none */
    const char *stage;
    Parameters parameters;
    Member *members; /* as written; each block has its name without the prefix */
} Scope;

/* Connects the file's "edges". */
bool scope_connect(const Scope *scope, LoomError *error);

/* Gives the block the ports that the file's "inputs" and "outputs" name. */
bool scope_export(const Scope *scope, Block *block, LoomError *error);

#endif
