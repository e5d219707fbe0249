#include "report/chart.h"

#include <math.h>

#include "base/numbers.h"
#include "report/spread.h"

enum {
    MOST_POINTS = 150
};

static size_t run_length(const Series *series)
{
    return series->dotted ? 1 : DIVIDE_UP(series->count, MOST_POINTS);
}

static LoomPoint mean_from(const Series *series, size_t first)
{
    size_t count = MIN(run_length(series), series->count - first);
    LoomPoint sum = {0};
    for (const LoomPoint *point = series->points + first; point < series->points + first + count;
         point++)
        sum = (LoomPoint){sum.step + point->step, sum.value + point->value};
    return (LoomPoint){sum.step / (double)count, sum.value / (double)count};
}

static void draw_series(FILE *html, const Series *series, const Frame *frame)
{
    fputs("<polyline points=\"", html);
    for (size_t i = 0; i < series->count; i += run_length(series)) {
        LoomPoint point = mean_from(series, i);
        if (isfinite(point.value))
            fprintf(html, "%.1f,%.1f ", frame_x(frame, point.step), frame_y(frame, point.value));
    }
    fputs("\"/>", html);
    for (size_t i = 0; (series->dotted || series->count == 1) && i < series->count; i++) {
        LoomPoint point = series->points[i];
        if (isfinite(point.value))
            fprintf(html,
                    "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\"><title>%.4g at step %.0f</title>"
                    "</circle>",
                    frame_x(frame, point.step), frame_y(frame, point.value), point.value,
                    point.step);
    }
}

static LoomPoint farthest(const Series *all, size_t count)
{
    LoomPoint most = {0};
    for (const Series *series = all; series < all + count; series++)
        for (size_t i = 0; i < series->count; i += run_length(series)) {
            double value = mean_from(series, i).value;
            most.step = fmax(most.step, series->points[series->count - 1].step);
            most.value = isfinite(value) ? fmax(most.value, value) : most.value;
        }
    return most;
}

void page_chart(Page *page, const char *title, const Series *series, size_t count)
{
    LoomPoint most = farthest(series, count);
    Frame frame = {540, 250, axis_linear(0, most.step, 1, false),
                   axis_linear(0, most.value, 0, true)};

    fputs("<figure><figcaption><b>", page->html);
    page_text(page, title);
    fputs("</b> ", page->html);
    for (size_t i = 0; count > 1 && i < count; i++)
        page_key(page, i, series[i].name);
    fputs("</figcaption>\n", page->html);
    frame_open(page, &frame, "step");
    for (size_t i = 0; i < count; i++) {
        fprintf(page->html, "<g class=\"c%zu\">", i % PAGE_COLOURS);
        draw_series(page->html, &series[i], &frame);
        fputs("</g>\n", page->html);
    }
    fputs("</svg></figure>\n", page->html);
}
