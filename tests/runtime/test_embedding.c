#include <evloom/run.h>

#include <stdio.h>

#include "support/suite.h"

enum {
    BATCH = 100
};

typedef struct {
    int64_t count, next_t;
    bool in_order;
} Received;

static void receive(void *context, const char *node, const LoomStream *stream,
                    const LoomMessage *message)
{
    Received *received = context;
    LoomEvents events = loom_events(message);
    received->in_order &= *node == 'c' && stream->width == BATCH;
    for (size_t i = 0; i < events.count; i++, received->next_t += 2)
        received->in_order &= events.t[i] == received->next_t && events.x[i] == events.t[i] % BATCH;
    received->count += (int64_t)events.count;
}

static LoomGraph *load_graph(const char *setting)
{
    const char *path = scratch_path("graph.json");
    FILE *file = fopen(path, "w");
    REQUIRE(file);
    fputs("{\"nodes\": {\"a\": {\"type\": \"program_source\"}, \"c\": {\"type\": \"program_sink\"},"
          " \"b\": {\"type\": \"subsample_spatial\", \"rx\": 2}}, \"edges\": [\"a -> b -> c\"]}",
          file);
    fclose(file);
    LoomError error;
    LoomGraph *graph = loom_graph_load(path, &setting, setting != NULL, &error);
    MUST(graph);
    return graph;
}

static bool push(LoomEmbedding *embedding, int batch, uint16_t row, LoomError *error)
{
    int64_t t[BATCH];
    uint16_t x[BATCH], y[BATCH];
    uint8_t p[BATCH] = {0};
    for (int i = 0; i < BATCH; i++) {
        t[i] = batch * BATCH + i;
        x[i] = (uint16_t)i;
        y[i] = row;
    }
    return loom_embedding_push(embedding, &(LoomEvents){BATCH, t, x, y, p}, error);
}

TEST(pushed_events_come_back_thinned_and_in_order)
{
    LoomError error;
    Received received = {.in_order = true};
    LoomEmbeddingSettings settings = {{.context = &received}, {BATCH, 4}, receive};
    LoomGraph *graph = load_graph(NULL);
    LoomEmbedding *embedding = loom_embed(graph, &settings, &error);
    MUST(embedding);
    MUST_FAIL(loom_embed(graph, &settings, &error), "embedded already");
    MUST_FAIL(push(embedding, 0, 4, &error), "y=4");
    for (int batch = 0; batch < 200; batch++)
        MUST(push(embedding, batch, 3, &error));
    MUST(loom_embedding_finish(embedding, &error));
    CU_ASSERT(received.in_order && received.count == 200 * BATCH / 2);
    MUST_FAIL(push(embedding, 200, 3, &error), "has ended");
    loom_embedding_free(embedding);
    loom_graph_free(graph);
}

TEST(a_push_tells_why_the_run_failed)
{
    LoomError error;
    LoomGraph *graph = load_graph("b.ox=2");
    LoomEmbedding *embedding =
        loom_embed(graph, &(LoomEmbeddingSettings){.sensor = {BATCH, 4}}, &error);
    MUST(embedding);
    MUST_FAIL(push(embedding, 0, 0, &error), "b: ox must be below rx");
    MUST_FAIL(loom_embedding_finish(embedding, &error), "b: ox must be below rx");
    loom_embedding_free(embedding);
    loom_graph_free(graph);
}

TEST(an_embedding_may_be_abandoned)
{
    LoomError error;
    LoomGraph *graph = load_graph(NULL);
    MUST_FAIL(loom_embed(graph, &(LoomEmbeddingSettings){0}, &error), "sensor's sides");
    LoomEmbedding *embedding =
        loom_embed(graph, &(LoomEmbeddingSettings){.sensor = {BATCH, 4}}, &error);
    MUST(embedding && push(embedding, 0, 0, &error));
    LoomEvents late = {1, &(int64_t){INT64_MAX}, &(uint16_t){0}, &(uint16_t){0}, &(uint8_t){0}};
    MUST_FAIL(loom_embedding_push(embedding, &late, &error), "within 2^60");
    loom_embedding_free(embedding);
    loom_graph_free(graph);
}
