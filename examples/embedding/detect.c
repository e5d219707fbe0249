/*
 * The detector inside a program: events in, boxes out. Lines of t,x,y,p on standard input stand in
 * for a camera's driver.
 *
 *   cc detect.c $(pkg-config --cflags --libs evloom) -o detect
 *   evloom convert street.raw - | ./detect 304 240
 */
#include <evloom/run.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BATCH = 4096
};

static void print_boxes(void *context, const char *node, const LoomStream *stream,
                        const LoomMessage *message)
{
    (void)context;
    (void)node;
    (void)stream; /* its `classes` has the names */
    const LoomBox *boxes = message->data;
    for (int64_t i = 0; boxes && i < message->header.count; i++)
        printf("%" PRId64 " %d %.3f %.1f %.1f %.1f %.1f %d\n", message->header.t_end,
               boxes[i].class_id, boxes[i].score, boxes[i].x, boxes[i].y, boxes[i].w, boxes[i].h,
               (int)boxes[i].track);
}

/* False at the end. A line that is no event, such as the title, is passed over. */
static bool read_batch(LoomEvents *events)
{
    char line[100];
    for (events->count = 0; events->count < BATCH && fgets(line, sizeof line, stdin);) {
        size_t i = events->count;
        events->count += sscanf(line, "%" SCNd64 ",%" SCNu16 ",%" SCNu16 ",%" SCNu8, &events->t[i],
                                &events->x[i], &events->y[i], &events->p[i]) == 4;
    }
    return events->count;
}

static bool push_all(LoomEmbedding *embedding, LoomError *error)
{
    int64_t t[BATCH];
    uint16_t x[BATCH], y[BATCH];
    uint8_t p[BATCH];
    for (LoomEvents events = {0, t, x, y, p}; read_batch(&events);)
        if (!loom_embedding_push(embedding, &events, error))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: detect WIDTH HEIGHT [NAME=VALUE...] < EVENTS.csv\n", stderr);
        return 2;
    }
    LoomEmbeddingSettings settings = {.sensor = {atoi(argv[1]), atoi(argv[2])},
                                      .on_message = print_boxes};
    LoomError error;
    LoomGraph *graph =
        loom_graph_load("detect_embedded", (const char *const *)argv + 3, (size_t)argc - 3, &error);
    LoomEmbedding *embedding = graph ? loom_embed(graph, &settings, &error) : NULL;
    bool done =
        embedding && push_all(embedding, &error) && loom_embedding_finish(embedding, &error);
    loom_embedding_free(embedding);
    loom_graph_free(graph);
    if (!done)
        fprintf(stderr, "detect: %s\n", error.text);
    return !done;
}
