/* A network's operations as JSON, for python/evloom/export to read. */
#ifndef EXPORT_OPERATIONS_H
#define EXPORT_OPERATIONS_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "nn/network.h"
#include "runtime/train/parameters.h"

typedef struct {
    FILE *floats; /* each array is written here, and described as {"at": BYTES, "count": FLOATS} */
    bool failed;  /* for want of memory */
} ExportWriter;

/* Adds an item to an object, or without a key to an array, and returns it. NULL is a failure. */
cJSON *export_add(ExportWriter *writer, cJSON *parent, const char *key, cJSON *item);

/* Adds the type, attributes and values of an operation that has not run. */
void export_operation(ExportWriter *writer, cJSON *entry, const Operation *operation,
                      const Parameters *of_node);

#endif
