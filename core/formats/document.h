/* A small YAML, JSON or XML file as a tree, in which every leaf is a text. */
#ifndef FORMATS_DOCUMENT_H
#define FORMATS_DOCUMENT_H

#include <cJSON.h>
#include <evloom/node.h>

enum {
    DOCUMENT_MAX_BYTES = 1 << 20,
    DOCUMENT_MAX_DEPTH = 32,
};

/*
 * Only YAML's first document is read, and its tags are ignored. An XML element is an object if it
 * has elements, and else its text; attributes are ignored. Give the result to cJSON_Delete().
 */
cJSON *document_read(const char *path, LoomError *error);

#endif
