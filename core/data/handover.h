/* Outputs whose receiver may write to its messages and keep them, as Python's arrays allow. */
#ifndef DATA_HANDOVER_H
#define DATA_HANDOVER_H

#include <evloom/node.h>

/* A trait of such a receiver, which must copy any message that its sender still holds. */
enum {
    TAKES_OVER = 1 << 16
};

/* The runtime answers this. A sender that keeps messages only to reuse them should then not. */
bool output_is_taken_over(const LoomNode *node, int port);

#endif
