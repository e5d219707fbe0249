/* Copies one of the example subsamplers, under a new name, into a folder of its own. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/output_file.h"
#include "command.h"

/* A file of the checkout, as text inside the program. The Makefile lists these too. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(embedded_header, "core/include/evloom/node.h");
EMBED(embedded_source, "examples/subsampler/refractory.c");
EMBED(embedded_makefile, "examples/subsampler/Makefile");
EMBED(embedded_graph, "examples/subsampler/graph.json");
EMBED(embedded_script, "examples/python_subsampler/refractory.py");
EMBED(embedded_script_graph, "examples/python_subsampler/graph.json");

enum {
    MAX_NAME = 40
};

typedef struct {
    const char *file; /* one that begins with a dot comes after the name */
    const char *text;
} Template;

static const Template header = {"evloom/node.h", embedded_header};

/* Writes `text` with the example's name replaced, and its way to the header. */
static bool write_renamed(OutputFile *file, const char *text, const char *name, LoomError *error)
{
    const char *const changes[][2] = {{"refractory", name}, {"../../core/include", "."}};
    bool written = true;
    while (written && *text) {
        int change = 0;
        while (change < 2 && strncmp(text, changes[change][0], strlen(changes[change][0])) != 0)
            change++;
        written = change < 2 ? output_file_printf(file, error, "%s", changes[change][1])
                             : output_file_write(file, text, 1, error);
        text += change < 2 ? strlen(changes[change][0]) : 1;
    }
    return written;
}

static bool write_template(Template template, const char *name, LoomError *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", name, *template.file == '.' ? name : "", template.file);
    OutputFile *file = output_file_open(path, error);
    bool written =
        file && write_renamed(file, template.text, name, error) && output_file_commit(file, error);
    output_file_close(file);
    return written;
}

static bool make_folder(const char *name, const char *inside, LoomError *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", name, inside);
    return mkdir(path, 0777) == 0 || fail_errno(error, "cannot make the folder %s", path);
}

static bool write_plugin(const char *name, LoomError *error)
{
    return make_folder(name, "/evloom", error) && write_template(header, name, error) &&
           write_template((Template){".c", embedded_source}, name, error) &&
           write_template((Template){"Makefile", embedded_makefile}, name, error) &&
           write_template((Template){"graph.json", embedded_graph}, name, error);
}

static bool write_script(const char *name, LoomError *error)
{
    return write_template((Template){".py", embedded_script}, name, error) &&
           write_template((Template){"graph.json", embedded_script_graph}, name, error);
}

static bool check_name(const char *name, LoomError *error)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (name[length] || length == 0 || length > MAX_NAME || (*name >= '0' && *name <= '9'))
        return loom_fail(error,
                         "\"%.300s\" cannot name a node type: use up to %d letters, digits and _, "
                         "and no digit first",
                         name, MAX_NAME);
    Catalog catalog;
    LoomError unknown;
    bool unused = catalog_open(&catalog, error) &&
                  (!catalog_find(&catalog, name, &unknown) ||
                   loom_fail(error, "a built-in node type is already named %s", name));
    catalog_close(&catalog);
    return unused;
}

static Exit make_new(const Call *call)
{
    LoomError error;
    const char *name = call->arguments.items[0];
    const bool python = call->flags & FLAG_PYTHON;
    if (!check_name(name, &error))
        return fail_with(EXIT_WRONG_CALL, &error);
    if (call->flags & FLAG_HEADER)
        return write_template(header, name, &error) ? EXIT_DONE : fail_with(EXIT_FAILED, &error);
    if (!make_folder(name, "", &error) || !(python ? write_script : write_plugin)(name, &error))
        return fail_with(EXIT_FAILED, &error);
    printf("The subsampler is %s/%s.%s. Next:\n\n", name, name, python ? "py" : "c");
    if (!python)
        printf("  make -C %s\n", name);
    printf("  evloom run %s/graph.json input=RECORDING\n", name);
    return EXIT_DONE;
}

const Command command_new = {
    .name = "new",
    .usage = "NAME [--python]",
    .about = "write a working subsampler to start from",
    .help = "Makes the folder NAME, with a subsampler in C, its Makefile, a copy of the public\n"
            "header and a graph that runs it. It replaces nothing.\n\n"
            "  evloom new mine\n"
            "  make -C mine\n"
            "  evloom run mine/graph.json input=street.raw keep=0.1\n",
    .required = 1,
    .flags = FLAG_PYTHON | FLAG_HEADER,
    .run = make_new,
};
