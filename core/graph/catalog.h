/* The node types that a graph may use: those built in, and those of plugins. */
#ifndef GRAPH_CATALOG_H
#define GRAPH_CATALOG_H

#include <evloom/node.h>

#include "base/memory.h"
#include "graph/plugin_image.h"

enum {
    CATALOG_MAX_TYPES = 512,
    CATALOG_MAX_PLUGINS = 32,
};

typedef struct {
    void *handle;      /* if it is loaded */
    PluginImage image; /* if it is only read */
    const LoomCatalog *list;
    char *path;  /* absolute */
    Arena arena; /* has the list of a Python file */
} Plugin;

/* Zeroed, plugins are simply loaded. */
typedef struct {
    bool only_read;   /* none of their code runs, and their nodes cannot be started */
    bool runs_python; /* even so, since a Python file cannot be read without that */
    void (*before_loading)(const char *path); /* may be NULL */
} PluginPolicy;

typedef struct {
    const LoomNodeType *types[CATALOG_MAX_TYPES]; /* in order of name */
    Plugin plugins[CATALOG_MAX_PLUGINS];
    int type_count, plugin_count;
} Catalog;

/* Begins with the built-in types. Whether or not it fails, end with catalog_close(). */
bool catalog_open(Catalog *catalog, LoomError *error);

/* Adds types that outlast the catalog. */
bool catalog_add_types(Catalog *catalog, const LoomCatalog *list, LoomError *error);

/* Refuses a plugin built for another interface, or one that reuses a name. Twice is harmless. */
bool catalog_add_plugin(Catalog *catalog, const char *path, PluginPolicy policy, LoomError *error);

/* The path of the plugin that a type comes from, or NULL. */
const char *catalog_plugin_of(const Catalog *catalog, const LoomNodeType *type);

/* A failure suggests the nearest name. */
const LoomNodeType *catalog_find(const Catalog *catalog, const char *name, LoomError *error);

void catalog_close(Catalog *catalog);

/* The length of a type's list of inputs or outputs. */
int port_count(const LoomPort *ports);

enum {
    ANY_KIND = 2 * LOOM_TRIGGERS - 1, /* the sum of all LoomKind bits */
    KINDS_TEXT_BYTES = 96,
};

/* "counts or spikes", for a sum of LoomKind bits. Returns `room`. */
const char *kinds_text(unsigned kinds, char room[KINDS_TEXT_BYTES]);

/* The keys that a graph file allows in every node, and so in no option table. Ends with NULL. */
extern const char *const node_keys[];

bool is_node_key(const char *name);

#endif
