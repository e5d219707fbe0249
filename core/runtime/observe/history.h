/* Every metric of a run, as curves over its steps. */
#ifndef RUNTIME_OBSERVE_HISTORY_H
#define RUNTIME_OBSERVE_HISTORY_H

#include "base/memory.h"
#include "graph/plan.h"
#include "runtime/transport/wire.h"

typedef struct {
    char node[PLAN_MAX_NAME + 1];
    char name[sizeof((Metric){0}).name];
    int64_t validation;
    int64_t count;
    int64_t merged; /* values in the mean that is the last point */
} CurveHead;

typedef struct {
    CurveHead head;
    LoomPoint *points; /* at least one */
    size_t room;
} Curve;

/* Zeroed, it is empty and keeps every step. */
typedef struct {
    Curve *curves;
    size_t count, room;
    int64_t period; /* training steps that share a point */
} History;

/* `node` is "" for a metric of the run itself. A validation's later value replaces the earlier. */
bool history_add(History *history, const char *node, const char *name, bool validation,
                 LoomPoint point, LoomError *error);

/* NULL if there is none. */
const Curve *history_find(const History *history, const char *node, const char *name,
                          bool validation);

static inline LoomPoint curve_last(const Curve *curve)
{
    return curve->points[curve->head.count - 1];
}

typedef struct {
    char text[sizeof(CurveHead)];
} Label;

/* The metric's name, behind "val_" and "NODE." only where another curve has the same. */
Label history_label(const History *history, const Curve *curve);

/* For a checkpoint or the wire; to be given to free(). */
void *history_pack(const History *history, size_t *bytes, LoomError *error);

/* Into an empty history. `packed` is aligned as malloc() would. */
bool history_unpack(History *history, const void *packed, size_t bytes, LoomError *error);

/* Unpacks into the arena, in the form that nodes see. */
bool history_view(const void *packed, size_t bytes, Arena *arena, LoomHistory *view,
                  LoomError *error);

/* A column for each curve, and a row for each step at which any has a point. */
bool history_write_csv(const History *history, const char *path, LoomError *error);

void history_free(History *history);

#endif
