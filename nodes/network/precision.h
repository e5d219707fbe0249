/* The option `precision`, which every node with a network has. */
#ifndef NETWORK_PRECISION_H
#define NETWORK_PRECISION_H

#include <evloom/node.h>

enum {
    PRECISION_FLOAT32,
    PRECISION_BFLOAT16
};

#define PRECISION_OPTION(Type, member)                                                             \
    LOOM_CHOICE(Type, member, "precision", "float32",                                              \
                "bfloat16 computes with 16 bits wherever that is faster on this processor",        \
                .choices = "float32|bfloat16", .unbound = true)

#endif
