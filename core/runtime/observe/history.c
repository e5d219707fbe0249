#include "runtime/observe/history.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/csv_cell.h"
#include "base/list.h"
#include "base/output_file.h"

const Curve *history_find(const History *history, const char *node, const char *name,
                          bool validation)
{
    for (size_t i = 0; i < history->count; i++) {
        const CurveHead *head = &history->curves[i].head;
        if (head->validation == validation && !strcmp(head->name, name) &&
            !strcmp(head->node, node))
            return &history->curves[i];
    }
    return NULL;
}

static bool reserve(Curve *curve, size_t points, LoomError *error)
{
    curve->points = list_grown(curve->points, &curve->room, points, sizeof(LoomPoint), error);
    return points <= curve->room;
}

static bool add_curve(History *history, const CurveHead *head, const void *points, LoomError *error)
{
    history->curves =
        list_grown(history->curves, &history->room, history->count + 1, sizeof(Curve), error);
    if (history->count == history->room)
        return false;
    Curve *curve = &history->curves[history->count];
    *curve = (Curve){.head = *head};
    if (!reserve(curve, (size_t)head->count, error))
        return false;
    memcpy(curve->points, points, (size_t)head->count * sizeof(LoomPoint));
    history->count++;
    return true;
}

static bool share_a_point(const History *history, bool validation, double step, double other)
{
    double period = validation || !history->period ? 1 : (double)history->period;
    return ceil(step / period) == ceil(other / period);
}

bool history_add(History *history, const char *node, const char *name, bool validation,
                 LoomPoint point, LoomError *error)
{
    CurveHead head = {.validation = validation, .count = 1, .merged = 1};
    snprintf(head.node, sizeof head.node, "%s", node);
    snprintf(head.name, sizeof head.name, "%s", name);
    Curve *curve = (Curve *)history_find(history, head.node, head.name, validation);
    if (!curve)
        return add_curve(history, &head, &point, error);
    LoomPoint *last = &curve->points[curve->head.count - 1];
    if (share_a_point(history, validation, last->step, point.step)) {
        if (!validation)
            point.value = last->value + (point.value - last->value) / (double)++curve->head.merged;
        *last = point;
        return true;
    }
    if (!reserve(curve, (size_t)curve->head.count + 1, error))
        return false;
    curve->points[curve->head.count++] = point;
    curve->head.merged = 1;
    return true;
}

Label history_label(const History *history, const Curve *curve)
{
    const CurveHead *head = &curve->head;
    bool by_node = false;
    for (size_t i = 0; *head->node && i < history->count; i++) {
        const CurveHead *other = &history->curves[i].head;
        by_node |= !strcmp(other->name, head->name) && strcmp(other->node, head->node) != 0;
    }
    bool by_use = head->validation && history_find(history, head->node, head->name, false);
    Label label;
    snprintf(label.text, sizeof label.text, "%s%s%s%s", by_use ? "val_" : "",
             by_node ? head->node : "", by_node ? "." : "", head->name);
    return label;
}

void history_free(History *history)
{
    for (size_t i = 0; i < history->count; i++)
        free(history->curves[i].points);
    free(history->curves);
}

/* ---- Packed: each curve's head, then its points ---- */

static size_t points_bytes(const CurveHead *head)
{
    return (size_t)head->count * sizeof(LoomPoint);
}

void *history_pack(const History *history, size_t *bytes, LoomError *error)
{
    *bytes = 0;
    for (size_t i = 0; i < history->count; i++)
        *bytes += sizeof(CurveHead) + points_bytes(&history->curves[i].head);
    char *packed = memory_new(*bytes, error);
    char *next = packed;
    for (size_t i = 0; packed && i < history->count; i++) {
        const Curve *curve = &history->curves[i];
        next = mempcpy(next, &curve->head, sizeof curve->head);
        next = mempcpy(next, curve->points, points_bytes(&curve->head));
    }
    return packed;
}

/* The length of the packed curve that these bytes begin with, or 0 if they hold none. */
static size_t measure_curve(const CurveHead *head, size_t bytes, LoomError *error)
{
    if (bytes < sizeof *head || head->count < 1 ||
        (size_t)head->count > (bytes - sizeof *head) / sizeof(LoomPoint) || head->merged < 1 ||
        head->merged > INT32_MAX || head->node[sizeof head->node - 1] ||
        head->name[sizeof head->name - 1])
        return loom_fail(error, "the history of the metrics is damaged");
    return sizeof *head + points_bytes(head);
}

bool history_unpack(History *history, const void *packed, size_t bytes, LoomError *error)
{
    for (size_t at = 0, length; at < bytes; at += length) {
        const CurveHead *head = (const void *)((const char *)packed + at);
        if (!(length = measure_curve(head, bytes - at, error)) ||
            !add_curve(history, head, head + 1, error))
            return false;
    }
    return true;
}

bool history_view(const void *packed, size_t bytes, Arena *arena, LoomHistory *view,
                  LoomError *error)
{
    char *kept = arena_alloc(arena, bytes, error);
    LoomCurve *curves = arena_alloc(arena, bytes / sizeof(CurveHead) * sizeof *curves, error);
    if (!kept || !curves)
        return false;
    memcpy(kept, packed, bytes);
    *view = (LoomHistory){.curves = curves};
    for (size_t at = 0, length; at < bytes; at += length) {
        const CurveHead *head = (const void *)(kept + at);
        if (!(length = measure_curve(head, bytes - at, error)))
            return false;
        curves[view->count++] = (LoomCurve){head->node, head->name, head->validation,
                                            (size_t)head->count, (const LoomPoint *)(head + 1)};
    }
    return true;
}

/* ---- CSV ---- */

/* `next` has for each curve its first point that is not yet written. */
static bool write_rows(const History *history, int64_t *next, OutputFile *file, LoomError *error)
{
    for (;;) {
        double step = INFINITY;
        for (size_t i = 0; i < history->count; i++)
            if (next[i] < history->curves[i].head.count)
                step = fmin(step, history->curves[i].points[next[i]].step);
        if (step == INFINITY)
            return output_file_printf(file, error, "\n");
        bool written = output_file_printf(file, error, "\n%.0f", step);
        for (size_t i = 0; written && i < history->count; i++) {
            const Curve *curve = &history->curves[i];
            written = next[i] < curve->head.count && curve->points[next[i]].step == step
                          ? output_file_printf(file, error, ",%.7g", curve->points[next[i]++].value)
                          : output_file_printf(file, error, ",");
        }
        if (!written)
            return false;
    }
}

bool history_write_csv(const History *history, const char *path, LoomError *error)
{
    Arena arena = {0};
    int64_t *next = arena_alloc(&arena, history->count * sizeof *next, error);
    OutputFile *file = next ? output_file_open(path, error) : NULL;
    bool written = file && output_file_printf(file, error, "step");
    for (size_t i = 0; written && i < history->count; i++)
        written = output_file_printf(file, error, ",") &&
                  csv_cell_write(file, history_label(history, &history->curves[i]).text, error);
    written = written && write_rows(history, next, file, error) && output_file_commit(file, error);
    output_file_close(file);
    arena_free(&arena);
    return written;
}
