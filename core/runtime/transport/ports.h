/* All the edges of one node. */
#ifndef RUNTIME_TRANSPORT_PORTS_H
#define RUNTIME_TRANSPORT_PORTS_H

#include "runtime/transport/join.h"

typedef struct {
    Edge *edges; /* the inputs' in the order of the ports, then the outputs' in the plan's */
    int input_count, count;
    Join join;
} Ports;

/* NOLINTBEGIN(bugprone-macro-parentheses): `edge` is declared here. */
#define EACH_INPUT(edge, ports)                                                                    \
    for (Edge *edge = (ports)->edges; edge != (ports)->edges + (ports)->input_count; edge++)
#define EACH_OUTPUT(edge, ports)                                                                   \
    for (Edge *edge = (ports)->edges + (ports)->input_count;                                       \
         edge != (ports)->edges + (ports)->count; edge++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* `ports` is zeroed. Whether or not it fails, end with ports_close(). */
bool ports_open(Ports *ports, const Transport *transport, int node, LoomError *error);

void ports_close(Ports *ports);

#endif
