/* Which ports an arrow joins. */
#ifndef GRAPH_WIRING_H
#define GRAPH_WIRING_H

#include "graph/draft.h"

enum {
    BLOCK_MAX_TERMINALS = 32
};

/* A port of a draft's node, under the name by which it is known outside. */
typedef struct {
    const char *name;
    int node, port;
} Terminal;

/* Inputs that share a name are fed together. */
typedef struct {
    Terminal items[BLOCK_MAX_TERMINALS];
    int count;
} Terminals;

typedef enum {
    INPUTS,
    OUTPUTS,
} Side;

/* What an arrow can point at: a node, or an included part. */
typedef struct {
    const char *name;
    Terminals sides[2];
} Block;

/* One end of an arrow. */
typedef struct {
    const Block *block;
    const char *port; /* NULL leaves it to be found */
    bool drops;       /* of an arrow's head: it is drawn as ~> */
} End;

Block block_of_node(const Draft *draft, const DraftNode *node);

bool block_has_port(const Block *block, Side side, const char *name);

/* The terminals that the end names, or all of its side if it names none. There is at least one. */
bool end_terminals(End end, Side side, Terminals *terminals, LoomError *error);

/* Whether they all go by one name. */
bool terminals_are_one(const Terminals *terminals);

/* Joins all ports of the same name if there are any, or else the one pair whose kinds agree. */
bool wire(Draft *draft, End from, End to, Place place, LoomError *error);

/*
 * An augmentation's optional output passes on the input of its name. Where nothing feeds that, this
 * removes the output's edges to optional inputs, so that a chain of such nodes needs no labels.
 */
void remove_idle_edges(Draft *draft);

#endif
