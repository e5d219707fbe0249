/* How the processes of a cluster find each other, and make sure that they mean the same run. */
#ifndef RUNTIME_CLUSTER_RENDEZVOUS_H
#define RUNTIME_CLUSTER_RENDEZVOUS_H

#include "runtime/cluster/cluster.h"

/* Starts to listen, or calls the first process. `folder` is for a cluster without a placement. */
bool rendezvous_open(Cluster *cluster, const PrivateFolder *folder, LoomError *error);

/* Asked at every heartbeat whether to go on waiting. If not, it sets the cause. */
typedef bool KeepWaiting(void *context, LoomError *error);

/* Returns when all have come to the first process, or, in the others, when it has welcomed them. */
bool rendezvous_hold(Cluster *cluster, KeepWaiting *goes_on, void *context, LoomError *error);

/* The first lets the others start. Those that were started apart get their weights and ports. */
bool rendezvous_welcome(Cluster *cluster, const Stored *stored, LoomError *error);

/* What rendezvous_open() gives the cluster. */
RendezvousHandler rendezvous_handle;

#endif
