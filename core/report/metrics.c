#include "report/metrics.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "report/chart.h"

enum {
    NAME_BYTES = 160
};

static size_t family_length(const char *name)
{
    return strcspn(name, "/");
}

/* What follows the slash, or NULL. */
static const char *part_of(const LoomCurve *curve)
{
    const char *slash = strchr(curve->name, '/');
    return slash ? slash + 1 : NULL;
}

static bool same_family(const LoomCurve *a, const LoomCurve *b)
{
    size_t length = family_length(a->name);
    return length == family_length(b->name) && strncmp(a->name, b->name, length) == 0;
}

static bool is_validated_part(const LoomCurve *curve)
{
    return curve->validation && part_of(curve);
}

static bool same_column(const LoomCurve *a, const LoomCurve *b)
{
    return is_validated_part(a) && is_validated_part(b) && same_family(a, b);
}

static bool same_row(const LoomCurve *a, const LoomCurve *b)
{
    return is_validated_part(a) && is_validated_part(b) && strcmp(part_of(a), part_of(b)) == 0;
}

/* Whether a curve is like itself, and no earlier one is like it. */
static bool is_first(const LoomHistory *history, const LoomCurve *curve,
                     bool (*alike)(const LoomCurve *, const LoomCurve *))
{
    const LoomCurve *other = history->curves;
    while (other <= curve && !alike(other, curve))
        other++;
    return other == curve;
}

static const char *title_of(const LoomCurve *curve, char family[NAME_BYTES])
{
    static const char *const titles[][2] = {
        {"map", "mAP"},
        {"best_map", "best mAP, of the weights kept"},
        {"ap50", "AP50"},
        {"ap75", "AP75"},
        {"rate", "learning rate"},
        {"gradient_norm", "gradient norm"},
        {"spikes", "spike rate"},
    };
    snprintf(family, NAME_BYTES, "%.*s", (int)family_length(curve->name), curve->name);
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        if (strcmp(family, titles[i][0]) == 0)
            return titles[i][1];
    return family;
}

/* The curve's node, where the name alone would not tell it from another curve; else NULL. */
static const char *owner_of(const LoomHistory *history, const LoomCurve *curve)
{
    for (size_t i = 0; *curve->node && i < history->count; i++) {
        const LoomCurve *other = &history->curves[i];
        if (other != curve && other->validation == curve->validation &&
            strcmp(other->name, curve->name) == 0)
            return curve->node;
    }
    return NULL;
}

static void write_latest(Page *page, const LoomCurve *curve)
{
    double value = curve->points[curve->count - 1].value;
    fprintf(page->html, value == floor(value) ? "%.0f" : "%.3f", value);
}

static void write_row(Page *page, const LoomHistory *history, const LoomCurve *row)
{
    const LoomCurve *end = history->curves + history->count;
    fputs("<tr><td>", page->html);
    page_text(page, part_of(row));
    for (const LoomCurve *column = history->curves; column < end; column++) {
        if (!is_first(history, column, same_column))
            continue;
        fputs("</td><td>", page->html);
        for (const LoomCurve *cell = history->curves; cell < end; cell++)
            if (same_row(cell, row) && same_column(cell, column))
                write_latest(page, cell);
    }
    fputs("</td></tr>\n", page->html);
}

static void write_table(Page *page, const LoomHistory *history)
{
    const LoomCurve *end = history->curves + history->count;
    char family[NAME_BYTES];
    size_t columns = 0;
    for (const LoomCurve *curve = history->curves; curve < end; curve++)
        if (is_first(history, curve, same_column)) {
            fputs(columns++ ? "</th><th>" : "<table>\n<tr><th></th><th>", page->html);
            page_text(page, title_of(curve, family));
        }
    if (!columns)
        return;
    fputs("</th></tr>\n", page->html);
    for (const LoomCurve *curve = history->curves; curve < end; curve++)
        if (is_first(history, curve, same_row))
            write_row(page, history, curve);
    fputs("</table>\n", page->html);
}

void page_metrics(Page *page, const LoomHistory *history)
{
    fputs("<dl>\n", page->html);
    for (const LoomCurve *curve = history->curves; curve < history->curves + history->count;
         curve++) {
        if (!curve->validation || part_of(curve))
            continue;
        char family[NAME_BYTES];
        fputs("<div><dt>", page->html);
        if (owner_of(history, curve)) {
            page_text(page, curve->node);
            fputc(' ', page->html);
        }
        page_text(page, title_of(curve, family));
        fputs("</dt><dd>", page->html);
        write_latest(page, curve);
        fputs("</dd></div>\n", page->html);
    }
    fputs("</dl>\n", page->html);
    write_table(page, history);
}

/* The whole curves come first, then as many parts as there are colours left. */
static void write_chart(Page *page, const LoomHistory *history, const LoomCurve *first)
{
    Series series[PAGE_COLOURS];
    char labels[PAGE_COLOURS][NAME_BYTES];
    size_t count = 0;
    for (int parts = 0; parts < 2; parts++)
        for (const LoomCurve *curve = first; curve < history->curves + history->count; curve++) {
            if (count == PAGE_COLOURS || !same_family(curve, first) || !part_of(curve) != !parts)
                continue;
            const char *whole = curve->validation ? "validation" : "training";
            const char *owner = owner_of(history, curve);
            snprintf(labels[count], NAME_BYTES, "%s%s%s", owner ? owner : "", owner ? " " : "",
                     parts ? part_of(curve) : whole);
            series[count] = (Series){labels[count], curve->points, curve->count, curve->validation};
            count++;
        }
    char family[NAME_BYTES];
    page_chart(page, title_of(first, family), series, count);
}

void page_curves(Page *page, const LoomHistory *history)
{
    fputs("<div class=\"grid\">\n", page->html);
    for (size_t i = 0; i < history->count; i++)
        if (is_first(history, &history->curves[i], same_family) &&
            strncmp(history->curves[i].name, "best_", strlen("best_")) != 0)
            write_chart(page, history, &history->curves[i]);
    fputs("</div>\n", page->html);
}
