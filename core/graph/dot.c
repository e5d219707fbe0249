#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/describe.h"
#include "graph/options.h"

enum {
    SHOWN_BYTES = 40
};

static bool continues_letter(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/* Inside an HTML-like label, where Graphviz also gives backslashes a meaning. */
static void put_text(FILE *out, const char *text)
{
    size_t length = strlen(text);
    if (length > SHOWN_BYTES) {
        fputs("…", out);
        for (text += length - SHOWN_BYTES; continues_letter(*text);)
            text++;
    }
    for (; *text; text++) {
        if (*text == '\\')
            fputs("\\\\", out);
        else if (strchr("&<>\"'[]", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
    }
}

static void put_node(FILE *out, const PlanNode *node)
{
    const char *colour = !node->input_count   ? "#dcefdc"
                         : node->output_count ? "#e3ecf7"
                                              : "#fbe8d3";
    fprintf(out, "  \"%s\" [fillcolor=\"%s\", label=<<b>%s</b><br/><font point-size=\"10\"><i>",
            node->name, colour, node->name);
    put_text(out, node->type->name);
    fputs("</i>", out);
    for (int i = 0; i < option_count(node->type); i++) {
        if (!node->values[i])
            continue;
        fputs("<br/>", out);
        put_text(out, node->type->options[i].name);
        fputs(" = ", out);
        put_text(out, node->values[i]);
    }
    fputs("</font>>];\n", out);
}

static void put_edge(FILE *out, const Plan *plan, const PlanEdge *edge)
{
    const PlanNode *from = &plan->nodes[edge->from];
    const PlanNode *to = &plan->nodes[edge->to];
    const char *output = from->type->outputs[edge->from_port].name;
    const char *input = to->type->inputs[edge->to_port].name;
    fprintf(out, "  \"%s\" -> \"%s\" [label=< ", from->name, to->name);
    put_text(out, output);
    if (to->input_count > 1 && strcmp(output, input) != 0) {
        fputs(" → ", out);
        put_text(out, input);
    }
    fputs(edge->drops ? " >, style=dashed];\n" : " >];\n", out);
}

static void put_graph(FILE *out, const Plan *plan)
{
    fputs("digraph evloom {\n"
          "  graph [fontname=\"sans-serif\", ranksep=0.25];\n"
          "  node [fontname=\"sans-serif\", shape=box, style=\"rounded,filled\"];\n"
          "  edge [fontname=\"sans-serif\", fontsize=10, color=\"#555555\"];\n",
          out);
    for (const PlanNode *node = plan->nodes; node < plan->nodes + plan->node_count; node++) {
        put_node(out, node);
        if (*node->process)
            fprintf(out, "  subgraph \"cluster_%s\" { label=\"%s\"; style=dashed; \"%s\"; }\n",
                    node->process, node->process, node->name);
    }
    for (int i = 0; i < plan->edge_count; i++)
        put_edge(out, plan, &plan->edges[i]);
    fputs("}", out);
}

char *describe_as_dot(const Plan *plan, LoomError *error)
{
    char *text = NULL;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);
    if (out) {
        put_graph(out, plan);
        bool failed = ferror(out);
        if (fclose(out) == 0 && !failed)
            return text;
    }
    free(text);
    loom_fail(error, "out of memory");
    return NULL;
}
