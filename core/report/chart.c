#include "report/chart.h"

#include <math.h>

#include "base/numbers.h"

enum {
    WIDTH = 540,
    HEIGHT = 250,
    LEFT = 54,
    RIGHT = WIDTH - 24,
    TOP = 10,
    BOTTOM = HEIGHT - 36,
    MOST_POINTS = 150,
    MOST_TICKS = 6,
};

/* From 0 to `end`. */
typedef struct {
    double end, tick;
} Axis;

static Axis axis_to(double end)
{
    end = end > 0 ? end : 1;
    double decade = pow(10, floor(log10(end / MOST_TICKS))), steps = end / MOST_TICKS / decade;
    return (Axis){end, decade * (steps <= 1 ? 1 : steps <= 2 ? 2 : steps <= 5 ? 5 : 10)};
}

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

static double across(Axis axis, double step)
{
    return LEFT + (RIGHT - LEFT) * step / axis.end;
}

static double down(Axis axis, double value)
{
    return BOTTOM - (BOTTOM - TOP) * fmax(value, 0) / axis.end;
}

static void draw_axes(FILE *html, Axis steps, Axis values)
{
    for (int i = 0; i * values.tick <= values.end * 1.001; i++) {
        double y = down(values, i * values.tick);
        fprintf(html,
                "<line x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\"/>"
                "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n",
                LEFT, RIGHT, y, y, LEFT - 6, y + 4, i * values.tick);
    }
    for (int i = 0; i * steps.tick <= steps.end; i++)
        fprintf(html, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%.0f</text>\n",
                across(steps, i * steps.tick), BOTTOM + 16, i * steps.tick);
    fprintf(html, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">step</text>\n",
            (LEFT + RIGHT) / 2, HEIGHT - 3);
}

static void draw_series(FILE *html, const Series *series, Axis steps, Axis values)
{
    fputs("<polyline points=\"", html);
    for (size_t i = 0; i < series->count; i += run_length(series)) {
        LoomPoint point = mean_from(series, i);
        if (isfinite(point.value))
            fprintf(html, "%.1f,%.1f ", across(steps, point.step), down(values, point.value));
    }
    fputs("\"/>", html);
    for (size_t i = 0; (series->dotted || series->count == 1) && i < series->count; i++) {
        LoomPoint point = series->points[i];
        if (isfinite(point.value))
            fprintf(html,
                    "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\"><title>%.4g at step %.0f</title>"
                    "</circle>",
                    across(steps, point.step), down(values, point.value), point.value, point.step);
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
    Axis steps = axis_to(most.step), values = axis_to(most.value);
    steps.tick = fmax(steps.tick, 1);
    values.end = ceil(values.end / values.tick - 1e-6) * values.tick;

    fputs("<figure><figcaption><b>", page->html);
    page_text(page, title);
    fputs("</b> ", page->html);
    for (size_t i = 0; count > 1 && i < count; i++) {
        fprintf(page->html, "<span class=\"key\"><i class=\"c%zu\">&#9632;</i>", i % PAGE_COLOURS);
        page_text(page, series[i].name);
        fputs("</span>", page->html);
    }
    fprintf(page->html, "</figcaption>\n<svg class=\"chart\" role=\"img\" viewBox=\"0 0 %d %d\">\n",
            WIDTH, HEIGHT);
    draw_axes(page->html, steps, values);
    for (size_t i = 0; i < count; i++) {
        fprintf(page->html, "<g class=\"c%zu\">", i % PAGE_COLOURS);
        draw_series(page->html, &series[i], steps, values);
        fputs("</g>\n", page->html);
    }
    fputs("</svg></figure>\n", page->html);
}
