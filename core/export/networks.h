/* All the networks of a graph, joined as one, for python/evloom/export to read. */
#ifndef EXPORT_NETWORKS_H
#define EXPORT_NETWORKS_H

#include "base/program.h"
#include "runtime/actor/direct.h"

/* Writes a line of JSON, and then the floats that it refers to. No node may have run yet. */
bool export_networks(const LoomGraph *plan, const Direct *started, Program *reader,
                     LoomError *error);

#endif
