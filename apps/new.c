/* Copies one of the example plugins, under a new name, into a folder of its own. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/output_file.h"
#include "command.h"
#include "graph/nearest.h"

/* A file of the checkout, as text inside the program. The Makefile lists these too. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern const char(name)[] __attribute__((visibility("hidden")))

#define EMBED_HEADER(name) EMBED(name##_header, "core/include/evloom/" #name ".h")
#define EMBED_EXAMPLE(kind, file)                                                                  \
    EMBED(kind##_code, "examples/" #kind "/" file);                                                \
    EMBED(kind##_graph, "examples/" #kind "/graph.json")

EMBED_HEADER(node);
EMBED_HEADER(windows);
EMBED_HEADER(representation);
EMBED_HEADER(boxes);
EMBED_HEADER(classes);
EMBED_HEADER(output);
EMBED_HEADER(live);
EMBED_HEADER(activation);
EMBED_HEADER(network);
EMBED_HEADER(spiking);
EMBED_HEADER(model);
EMBED_HEADER(numbers);
EMBED_HEADER(kernels);
EMBED_HEADER(vector);
EMBED(makefile, "examples/subsampler/Makefile");
EMBED_EXAMPLE(subsampler, "refractory.c");
EMBED_EXAMPLE(representation, "last_polarity.c");
EMBED_EXAMPLE(source, "circling_dot.c");
EMBED_EXAMPLE(sink, "event_counts.c");
EMBED_EXAMPLE(python_subsampler, "refractory.py");
EMBED_EXAMPLE(python_stage, "activity.py");
EMBED_EXAMPLE(python_source, "crossing.py");
EMBED_EXAMPLE(python_sink, "tally.py");
EMBED_EXAMPLE(python_torch, "convnet.py");

enum {
    MAX_NAME = 40
};

typedef struct {
    const char *file; /* one that begins with a dot comes after the name */
    const char *text;
    const char *example; /* the name that it has in the text, or NULL */
} Template;

static const Template headers[] = {
    {"evloom/node.h", .text = node_header},
    {"evloom/windows.h", .text = windows_header},
    {"evloom/representation.h", .text = representation_header},
    {"evloom/boxes.h", .text = boxes_header},
    {"evloom/classes.h", .text = classes_header},
    {"evloom/output.h", .text = output_header},
    {"evloom/live.h", .text = live_header},
    {"evloom/activation.h", .text = activation_header},
    {"evloom/network.h", .text = network_header},
    {"evloom/spiking.h", .text = spiking_header},
    {"evloom/model.h", .text = model_header},
    {"evloom/numbers.h", .text = numbers_header},
    {"evloom/kernels.h", .text = kernels_header},
    {"evloom/vector.h", .text = vector_header},
};

typedef struct {
    const char *kind, *extension;
    const char *example, *code, *graph;
} Starter;

static const Starter starters[] = {
    {"subsampler", ".c", "refractory", subsampler_code, subsampler_graph},
    {"representation", ".c", "last_polarity", representation_code, representation_graph},
    {"source", ".c", "circling_dot", source_code, source_graph},
    {"sink", ".c", "event_counts", sink_code, sink_graph},
    {"subsampler", ".py", "refractory", python_subsampler_code, python_subsampler_graph},
    {"stage", ".py", "activity", python_stage_code, python_stage_graph},
    {"source", ".py", "crossing", python_source_code, python_source_graph},
    {"sink", ".py", "tally", python_sink_code, python_sink_graph},
    {"torch", ".py", "convnet", python_torch_code, python_torch_graph},
};

/* Writes the text with the example's name replaced, and its way to the headers. */
static bool write_renamed(OutputFile *file, Template template, const char *name, LoomError *error)
{
    const char *const changes[][2] = {{template.example, name}, {"../../core/include", "."}};
    bool written = true;
    for (const char *text = template.text; written && *text;) {
        int change = template.example ? 0 : 2;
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
        file && write_renamed(file, template, name, error) && output_file_commit(file, error);
    output_file_close(file);
    return written;
}

static bool make_folder(const char *name, const char *inside, LoomError *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", name, inside);
    return mkdir(path, 0777) == 0 || fail_errno(error, "cannot make the folder %s", path);
}

static bool write_headers(const char *name, LoomError *error)
{
    bool written = true;
    for (size_t i = 0; written && i < COUNT_OF(headers); i++)
        written = write_template(headers[i], name, error);
    return written;
}

static bool is_c(const Starter *starter)
{
    return strcmp(starter->extension, ".c") == 0;
}

static bool write_folder(const Starter *starter, const char *name, LoomError *error)
{
    const char *example = starter->example;
    return make_folder(name, "", error) &&
           write_template((Template){starter->extension, starter->code, example}, name, error) &&
           write_template((Template){"graph.json", starter->graph, example}, name, error) &&
           (!is_c(starter) ||
            (write_template((Template){"Makefile", makefile, "refractory"}, name, error) &&
             make_folder(name, "/evloom", error) && write_headers(name, error)));
}

static const Starter *find_starter(const char *kind, bool python, LoomError *error)
{
    char kinds[128] = "";
    for (const Starter *starter = starters; starter < starters + COUNT_OF(starters); starter++) {
        if (is_c(starter) == python)
            continue;
        if (strcmp(starter->kind, kind) == 0)
            return starter;
        list_append(kinds, sizeof kinds, starter->kind);
    }
    loom_fail(error, "\"%.300s\" is no kind of node that can be started in %s; the kinds are %s",
              kind, python ? "Python" : "C", kinds);
    return NULL;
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
    const char *kind = call->arguments.count > 1 ? call->arguments.items[1] : "subsampler";
    const Starter *starter = find_starter(kind, call->flags & FLAG_PYTHON, &error);
    if (!starter || !check_name(name, &error))
        return fail_with(EXIT_WRONG_CALL, &error);
    if (call->flags & FLAG_HEADER)
        return write_headers(name, &error) ? EXIT_DONE : fail_with(EXIT_FAILED, &error);
    if (!write_folder(starter, name, &error))
        return fail_with(EXIT_FAILED, &error);
    printf("The node is %s/%s%s. Next:\n\n", name, name, starter->extension);
    if (is_c(starter))
        printf("  make -C %s\n", name);
    const char *data = strcmp(kind, "torch") == 0 ? " data=simulated" : " input=RECORDING";
    printf("  evloom run %s/graph.json%s\n", name, strcmp(kind, "source") == 0 ? "" : data);
    return EXIT_DONE;
}

const Command command_new = {
    .name = "new",
    .usage = "NAME [KIND] [--python]",
    .about = "write a working node to start from",
    .help = "Makes the folder NAME, with a node in C, its Makefile, a copy of the public headers\n"
            "and a graph that runs it. It replaces nothing. KIND is subsampler (the default),\n"
            "representation, source or sink; with --python, subsampler, stage, source, sink\n"
            "or torch, which is a PyTorch module that the graph trains.\n\n"
            "  evloom new mine\n"
            "  make -C mine\n"
            "  evloom run mine/graph.json input=street.raw keep=0.1\n",
    .required = 1,
    .optional = 1,
    .flags = FLAG_PYTHON | FLAG_HEADER,
    .run = make_new,
};
