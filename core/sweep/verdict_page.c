/* Each verdict as a sentence over a forest plot. */
#include <math.h>

#include "report/spread.h"
#include "sweep/verdict.h"

static const char *const classes[OUTCOMES] = {"c2", "c8", "c7", "c8"};

/* With 0 in its middle. */
static Axis axis_of(const Verdict *verdict)
{
    double reach = 1e-3;
    for (const Comparison *next = verdict->items; next < verdict->items + verdict->count; next++)
        reach = fmax(reach, fabs(next->difference) + next->margin);
    return axis_linear(-reach, reach, 0, true);
}

static void write_row(Page *page, const Comparison *comparison, const Axis *axis)
{
    const char *class = classes[comparison->outcome];
    double difference = comparison->difference, margin = comparison->margin;
    fprintf(page->html, "<tr><td><b class=\"%s\">%s</b> ", class,
            outcome_verb(comparison->outcome));
    page_text(page, comparison->baseline->name);
    if (comparison->outcome == OUTCOME_UNKNOWN) {
        fputs("</td><td>&ndash;</td><td>&ndash;</td><td></td></tr>\n", page->html);
        return;
    }
    fprintf(page->html, "</td><td>%+.3f</td><td>%+.3f to %+.3f</td><td class=\"strip %s\">",
            difference, difference - margin, difference + margin, class);
    page_strip_interval(page, axis, difference, margin);
    fputs("</td></tr>\n", page->html);
}

static void write_verdict(Page *page, const Verdict *verdict)
{
    Axis axis = axis_of(verdict);
    fputs("<p class=\"verdict\">", page->html);
    page_text(page, verdict->headline);
    fputs("</p>\n<p>", page->html);
    page_text(page, verdict->method);
    fputs(" A tie means that the interval includes 0.</p>\n<div class=\"wide\"><table><tr><th>",
          page->html);
    page_text(page, verdict->variant->name);
    fputs("</th><th>difference</th><th>95% interval</th><th class=\"strip\">", page->html);
    page_strip_ticks(page, &axis);
    fputs("</th></tr>\n", page->html);
    for (size_t i = 0; i < verdict->count; i++)
        write_row(page, &verdict->items[i], &axis);
    fputs("</table></div>\n", page->html);
}

void page_verdicts(Page *page, Verdicts verdicts)
{
    if (verdicts.count)
        fputs("<h2>Verdict</h2>\n", page->html);
    for (size_t i = 0; i < verdicts.count; i++)
        write_verdict(page, &verdicts.items[i]);
}
