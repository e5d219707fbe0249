/* What program_source and program_sink need of the program that embeds their graph. */
#ifndef RUNTIME_EMBEDDING_H
#define RUNTIME_EMBEDDING_H

#include <evloom/run.h>

/* Fails unless the node runs in such a program's own process. */
LoomEmbedding *embedding_of(const LoomNode *node, LoomError *error);

LoomSensor embedding_sensor(const LoomEmbedding *embedding);

/* Waits for a push. NULL once there will be no more. The events last until embedding_release(). */
const LoomEvents *embedding_await(LoomEmbedding *embedding);

void embedding_release(LoomEmbedding *embedding);

void embedding_deliver(const LoomEmbedding *embedding, const LoomNode *node,
                       const LoomStream *stream, const LoomMessage *message);

#endif
