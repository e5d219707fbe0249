/* embedded GRAPH COLUMNS WIDTH HEIGHT: pushes a file of t, x, y and p, and prints the seconds. */
#include <evloom/run.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "data/message.h"

enum {
    BATCH = 1 << 16
};

static void count_message(void *context, const char *node, const LoomStream *stream,
                          const LoomMessage *message)
{
    (void)node;
    (void)stream;
    *(int64_t *)context += message->header.windows;
}

static bool push_all(LoomEmbedding *embedding, int64_t *t, size_t count, LoomError *error)
{
    uint16_t *x = (uint16_t *)(t + count), *y = x + count;
    uint8_t *p = (uint8_t *)(y + count);
    for (size_t at = 0; at < count; at += BATCH) {
        LoomEvents events = {MIN(count - at, BATCH), t + at, x + at, y + at, p + at};
        if (!loom_embedding_push(embedding, &events, error))
            return false;
    }
    return loom_embedding_finish(embedding, error);
}

int main(int argc, char **argv)
{
    int file = argc == 5 ? open(argv[2], O_RDONLY) : -1;
    size_t bytes = (size_t)lseek(file, 0, SEEK_END);
    void *columns = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    if (columns == MAP_FAILED)
        return 2;
    int64_t windows = 0;
    LoomEmbeddingSettings settings = {
        {.context = &windows},
        {(int32_t)strtol(argv[3], NULL, 10), (int32_t)strtol(argv[4], NULL, 10)},
        count_message};
    LoomError error;
    double began = clock_seconds();
    LoomGraph *graph = loom_graph_load(argv[1], NULL, 0, &error);
    LoomEmbedding *embedding = graph ? loom_embed(graph, &settings, &error) : NULL;
    bool done = embedding && push_all(embedding, columns, bytes / EVENT_BYTES, &error);
    loom_embedding_free(embedding);
    loom_graph_free(graph);
    if (done)
        printf("%f %lld\n", clock_seconds() - began, (long long)windows);
    else
        fprintf(stderr, "%s\n", error.text);
    return !done;
}
