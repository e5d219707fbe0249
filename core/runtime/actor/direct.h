/*
 * A direct run: a plan's nodes call each other on the caller's thread, with no socket between
 * them. It starts in microseconds, and so suits one sample at a time. Its first node is its only
 * source, and it neither trains nor is live. One thread at a time may use it, in the C locale.
 */
#ifndef RUNTIME_ACTOR_DIRECT_H
#define RUNTIME_ACTOR_DIRECT_H

#include <evloom/run.h>

typedef struct Direct Direct;

/* Starts every node. Of the settings it uses the context, on_warning and on_news. */
Direct *direct_start(const LoomGraph *plan, const LoomRunSettings *settings, LoomError *error);

/* One of the plan's nodes, and the state that its callbacks get. */
LoomNode *direct_node(const Direct *direct, int index);
void *direct_state(const Direct *direct, int index);

/* Calls the source once. All that follows from that is done when this returns. */
bool direct_step(Direct *direct, LoomError *error);

/* What the source has said by loom_end() and loom_progress(). */
bool direct_has_ended(const Direct *direct);
double direct_progress(const Direct *direct);

/* Ends the stream. After this or any failure, only direct_free() is left. */
bool direct_finish(Direct *direct, LoomError *error);

/* NULL is harmless. */
void direct_free(Direct *direct);

/* ---- Data sets, whose items can be had in any order ---- */

/* Sends one item's messages. `state` is the node's. */
typedef bool ItemSender(void *state, LoomNode *node, size_t index, LoomError *error);

/* In a source's `start`. Any other kind of run takes no notice. */
void direct_offer_items(LoomNode *node, size_t count, ItemSender *send);

size_t direct_item_count(const Direct *direct);

bool direct_send_item(Direct *direct, int64_t index, LoomError *error);

/* For loom_send(). */
bool direct_deliver(LoomNode *node, int port, const LoomMessage *message, LoomError *error);

#endif
