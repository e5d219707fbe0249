#include "runtime/embedding.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/interruption.h"
#include "base/thread.h"
#include "data/message.h"
#include "runtime/actor/actor.h"

/* Descriptors rather than a condition, since a source's wait must also hear of an interrupt. */
enum {
    OFFERED,
    RELEASED,
    ENDED,
    EVENTS,
};

struct LoomEmbedding {
    Plan *plan;
    LoomEmbeddingSettings settings;
    LoomRun *run;
    int sources;
    int events[EVENTS];
    const LoomEvents *_Atomic offer; /* NULL but during a push */
    pthread_t thread;
    bool joinable;
    bool succeeded;
    LoomError cause;
};

/* ---- The nodes' side ---- */

LoomEmbedding *embedding_of(const LoomNode *node, LoomError *error)
{
    LoomEmbedding *embedding = actor_plan(node)->embedding;
    if (!embedding)
        loom_fail(error, "it runs only in the process of a program that has called loom_embed()");
    return embedding;
}

LoomSensor embedding_sensor(const LoomEmbedding *embedding)
{
    return embedding->settings.sensor;
}

const LoomEvents *embedding_await(LoomEmbedding *embedding)
{
    if (!interruption_await_input(embedding->events[OFFERED], (Idler){0}))
        return NULL;
    eventfd_read(embedding->events[OFFERED], &(eventfd_t){0});
    return embedding->offer;
}

void embedding_release(LoomEmbedding *embedding)
{
    embedding->offer = NULL;
    eventfd_write(embedding->events[RELEASED], 1);
}

void embedding_deliver(const LoomEmbedding *embedding, const LoomNode *node,
                       const LoomStream *stream, const LoomMessage *message)
{
    const LoomEmbeddingSettings *settings = &embedding->settings;
    if (settings->on_message)
        settings->on_message(settings->run.context, actor_name(node), stream, message);
}

/* ---- The program's side ---- */

static void *execute(void *context)
{
    LoomEmbedding *self = context;
    self->succeeded = loom_run_execute(self->run, &self->cause);
    eventfd_write(self->events[ENDED], 1);
    return NULL;
}

static bool check_source(LoomEmbedding *self, LoomError *error)
{
    LoomSensor sensor = self->settings.sensor;
    for (int i = 0; i < self->plan->node_count; i++)
        self->sources += strcmp(self->plan->nodes[i].type->name, "program_source") == 0;
    if (self->sources > 1)
        return loom_fail(error, "a graph may have one program_source, and this has %d",
                         self->sources);
    bool sized = sensor.width > 0 && sensor.width <= LOOM_MAX_SIDE && sensor.height > 0 &&
                 sensor.height <= LOOM_MAX_SIDE;
    return !self->sources || sized ||
           loom_fail(error, "the sensor's sides must be from 1 to %d", LOOM_MAX_SIDE);
}

static bool begin(LoomEmbedding *self, LoomError *error)
{
    for (int i = 0; i < EVENTS; i++)
        if ((self->events[i] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
            return fail_errno(error, "cannot start");
    if (!check_source(self, error) ||
        !(self->run = loom_run_new(self->plan, &self->settings.run, error)))
        return false;
    self->joinable = thread_start(&self->thread, execute, self, error);
    return self->joinable;
}

LoomEmbedding *loom_embed(LoomGraph *graph, const LoomEmbeddingSettings *settings, LoomError *error)
{
    LoomEmbedding *self = graph->embedding ? NULL : malloc(sizeof *self);
    if (!self) {
        loom_fail(error, graph->embedding ? "this graph is embedded already; load it again"
                                          : "out of memory");
        return NULL;
    }
    *self = (LoomEmbedding){graph, *settings, .events = {-1, -1, -1}};
    graph->embedding = self;
    if (begin(self, error))
        return self;
    loom_embedding_free(self);
    return NULL;
}

static bool join(LoomEmbedding *self, LoomError *error)
{
    if (self->joinable)
        pthread_join(self->thread, NULL);
    self->joinable = false;
    return self->succeeded || loom_fail(error, "%s", self->cause.text);
}

bool loom_embedding_push(LoomEmbedding *self, const LoomEvents *events, LoomError *error)
{
    if (!self->sources)
        return loom_fail(error, "the graph has no program_source");
    if (!events_check(events, self->settings.sensor, error))
        return false;
    if (!events->count)
        return true;
    self->offer = events;
    eventfd_write(self->events[OFFERED], 1);
    struct pollfd items[] = {{.fd = self->events[RELEASED], .events = POLLIN},
                             {.fd = self->events[ENDED], .events = POLLIN}};
    while (poll(items, 2, -1) < 0)
        continue;
    eventfd_read(self->events[RELEASED], &(eventfd_t){0});
    return !self->offer || (join(self, error) && loom_fail(error, "the run has ended"));
}

bool loom_embedding_finish(LoomEmbedding *self, LoomError *error)
{
    eventfd_write(self->events[OFFERED], 1);
    return join(self, error);
}

void loom_embedding_free(LoomEmbedding *self)
{
    if (!self)
        return;
    if (self->joinable) {
        loom_run_abort(self->run);
        join(self, &(LoomError){0});
    }
    loom_run_free(self->run);
    for (int i = 0; i < EVENTS; i++)
        if (self->events[i] >= 0)
            close(self->events[i]);
    self->plan->embedding = NULL;
    free(self);
}
