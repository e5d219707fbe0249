/*
 * A plugin's node types, read from its ELF file as data. Nothing of it can run: no page is
 * executable, no constructor is called, and the libraries that it needs are not opened.
 */
#ifndef GRAPH_PLUGIN_IMAGE_H
#define GRAPH_PLUGIN_IMAGE_H

#include <evloom/node.h>

typedef struct {
    char *memory;
    size_t bytes;
    /* NULL if it has none. The types' tables and texts are sound; their callbacks are not. */
    const LoomCatalog *list;
} PluginImage;

/* Whether or not it fails, end with plugin_image_close(). */
bool plugin_image_open(PluginImage *image, const char *path, LoomError *error);

/* Harmless on a zeroed image. */
void plugin_image_close(PluginImage *image);

#endif
