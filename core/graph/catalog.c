#include "graph/catalog.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/extension.h"
#include "base/python.h"
#include "data/message.h"
#include "graph/nearest.h"
#include "graph/options.h"

const char *const node_keys[] = {"type",   "about",    "process",      "replicas", "when",
                                 "unless", "recorded", "default_type", NULL};

bool is_node_key(const char *name)
{
    for (const char *const *key = node_keys; *key; key++)
        if (strcmp(*key, name) == 0)
            return true;
    return false;
}

int port_count(const LoomPort *ports)
{
    int count = 0;
    while (ports && ports[count].name)
        count++;
    return count;
}

const char *kinds_text(unsigned kinds, char room[KINDS_TEXT_BYTES])
{
    int used = 0;
    room[0] = '\0';
    for (; kinds && used < KINDS_TEXT_BYTES; kinds &= kinds - 1)
        used += snprintf(room + used, (size_t)(KINDS_TEXT_BYTES - used), "%s%s", used ? " or " : "",
                         kind_name(kinds & -kinds));
    return room;
}

static bool check_option(const LoomNodeType *type, int index, LoomError *error)
{
    const LoomOption *option = &type->options[index];
    if (option_index(type, option->name) != index || is_node_key(option->name))
        return loom_fail(error, "that name is already in use");
    if (!option->about)
        return loom_fail(error, "it has no description");
    if (option->min > option->max)
        return loom_fail(error, "its .min is above its .max, which may be INFINITY");
    return !option->fallback || option_parse(option, option->fallback, NULL, error);
}

static bool check_type(const LoomNodeType *type, LoomError *error)
{
    if (!type->about || !type->process)
        return loom_fail(error, "a type needs .about and .process");
    if (port_count(type->inputs) > LOOM_MAX_PORTS || port_count(type->outputs) > LOOM_MAX_PORTS)
        return loom_fail(error, "a type has at most %d inputs and as many outputs", LOOM_MAX_PORTS);
    for (int i = 0; i < option_count(type); i++)
        if (!check_option(type, i, error))
            return loom_fail_in(error, "option \"%s\"", type->options[i].name);
    return true;
}

static bool add_type(Catalog *catalog, const LoomNodeType *type, LoomError *error)
{
    if (catalog->type_count == CATALOG_MAX_TYPES)
        return loom_fail(error, "more than %d node types", CATALOG_MAX_TYPES);
    int at = 0;
    while (at < catalog->type_count && strcmp(catalog->types[at]->name, type->name) < 0)
        at++;
    if (at < catalog->type_count && strcmp(catalog->types[at]->name, type->name) == 0)
        return loom_fail(error, "another type already has this name");
    for (int i = catalog->type_count++; i > at; i--)
        catalog->types[i] = catalog->types[i - 1];
    catalog->types[at] = type;
    return true;
}

bool catalog_add_types(Catalog *catalog, const LoomCatalog *list, LoomError *error)
{
    for (const LoomNodeType *const *type = list->first; type != list->end; type++)
        if (!check_type(*type, error) || !add_type(catalog, *type, error))
            return loom_fail_in(error, "node type %s", (*type)->name);
    return true;
}

bool catalog_open(Catalog *catalog, LoomError *error)
{
    *catalog = (Catalog){0};
    /* In a shared library, loom_catalog is the program's, with the types that it adds. */
    const LoomCatalog own = {LOOM_INTERFACE, loom_types_first, loom_types_end};
    const LoomCatalog *volatile program = &loom_catalog;
    return catalog_add_types(catalog, &own, error) &&
           (program->first == own.first || catalog_add_types(catalog, program, error));
}

static bool check_list(const LoomCatalog *list, LoomError *error)
{
    /* Where a library has no types, the loader gives it our list, or none. */
    if (!list || (list->interface == LOOM_INTERFACE &&
                  (list->first == list->end || list->first == loom_types_first)))
        return loom_fail(error, "it is not an evloom plugin: it defines no node type");
    return list->interface == LOOM_INTERFACE ||
           loom_fail(error,
                     "it was built for interface %d, and this is %d; build it again with this "
                     "version's node.h, which `evloom new NAME --header` writes",
                     list->interface, LOOM_INTERFACE);
}

/* A plugin calls the loom_ functions, which it cannot see in a library that was loaded privately.
 */
static void publish_own_names(void)
{
    Dl_info own;
    if (dladdr(node_keys, &own))
        dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

static bool load_plugin(Plugin *plugin, LoomError *error)
{
    publish_own_names();
    /* Lazily at first, so that one made for another interface is refused for that reason. */
    void *glance = dlopen(plugin->path, RTLD_LAZY | RTLD_LOCAL);
    if (!glance)
        return loom_fail(error, "%s", dlerror());
    bool fits = check_list(dlsym(glance, "loom_catalog"), error);
    dlclose(glance);
    if (!fits)
        return false;
    plugin->handle = dlopen(plugin->path, RTLD_NOW | RTLD_LOCAL);
    plugin->list = plugin->handle ? dlsym(plugin->handle, "loom_catalog") : NULL;
    return plugin->list || loom_fail(error, "%s", dlerror());
}

static bool read_plugin(Plugin *plugin, LoomError *error)
{
    return plugin_image_open(&plugin->image, plugin->path, error) &&
           check_list(plugin->list = plugin->image.list, error);
}

static bool load_python(Plugin *plugin, const char *path, PluginPolicy policy, LoomError *error)
{
    if (policy.only_read && !policy.runs_python)
        return loom_fail(error, "its node types are known only by running it; to allow that, give "
                                "it as --plugin");
    PythonPluginLoader *load = python_plugin_loader(error);
    if (load && policy.before_loading)
        policy.before_loading(path);
    return load && (plugin->list = load(plugin->path, &plugin->arena, error)) &&
           check_list(plugin->list, error);
}

static bool open_plugin(Plugin *plugin, const char *path, PluginPolicy policy, LoomError *error)
{
    if (has_extension(path, ".py"))
        return load_python(plugin, path, policy, error);
    if (policy.before_loading)
        policy.before_loading(path);
    return (policy.only_read ? read_plugin : load_plugin)(plugin, error);
}

bool catalog_add_plugin(Catalog *catalog, const char *path, PluginPolicy policy, LoomError *error)
{
    if (catalog->plugin_count == CATALOG_MAX_PLUGINS)
        return loom_fail(error, "more than %d plugins", CATALOG_MAX_PLUGINS);
    char *absolute = realpath(path, NULL);
    if (!absolute)
        return fail_errno(error, "plugin %.800s", path);
    for (int i = 0; i < catalog->plugin_count; i++) {
        if (strcmp(catalog->plugins[i].path, absolute) == 0) {
            free(absolute);
            return true;
        }
    }
    Plugin *plugin = &catalog->plugins[catalog->plugin_count++];
    plugin->path = absolute;
    return (open_plugin(plugin, path, policy, error) &&
            catalog_add_types(catalog, plugin->list, error)) ||
           loom_fail_in(error, "plugin %s", path);
}

const char *catalog_plugin_of(const Catalog *catalog, const LoomNodeType *type)
{
    for (int i = 0; i < catalog->plugin_count; i++) {
        const LoomCatalog *list = catalog->plugins[i].list;
        for (const LoomNodeType *const *own = list->first; own != list->end; own++)
            if (*own == type)
                return catalog->plugins[i].path;
    }
    return NULL;
}

const LoomNodeType *catalog_find(const Catalog *catalog, const char *name, LoomError *error)
{
    for (int i = 0; i < catalog->type_count; i++)
        if (strcmp(catalog->types[i]->name, name) == 0)
            return catalog->types[i];
    Nearest nearest = {.wanted = name};
    for (int i = 0; i < catalog->type_count; i++)
        nearest_offer(&nearest, catalog->types[i]->name);
    if (nearest.best[0])
        nearest_fail(&nearest, error, "there is no node type \"%s\"", name);
    else
        loom_fail(error, "there is no node type \"%.300s\"; `evloom nodes` lists them", name);
    return NULL;
}

void catalog_close(Catalog *catalog)
{
    for (int i = 0; i < catalog->plugin_count; i++) {
        if (catalog->plugins[i].handle)
            dlclose(catalog->plugins[i].handle);
        plugin_image_close(&catalog->plugins[i].image);
        arena_free(&catalog->plugins[i].arena);
        free(catalog->plugins[i].path);
    }
    *catalog = (Catalog){0};
}
