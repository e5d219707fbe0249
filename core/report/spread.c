#include "report/spread.h"

#include <math.h>
#include <stdlib.h>

static int finite_ascending(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return isfinite(a) && isfinite(b) ? (a > b) - (a < b) : !isfinite(a) - !isfinite(b);
}

Spread spread_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, finite_ascending);
    while (count && !isfinite(values[count - 1]))
        count--;
    if (!count)
        return (Spread){NAN, NAN, NAN, NAN, NAN, 0};
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    double mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    double median = (values[(count - 1) / 2] + values[count / 2]) / 2;
    return (Spread){mean, sqrt(squares / (double)count), values[0], median, values[count - 1],
                    count};
}

/* `size` decides the digits, so that a deviation has those of its mean. */
static void write_number(Page *page, double value, double size)
{
    size = fabs(size);
    if (!isfinite(value))
        fputs("&ndash;", page->html);
    else if ((size < 0.01 && size > 0) || size >= 1e12)
        fprintf(page->html, "%.2e", value);
    else
        fprintf(page->html, "%.*f", size <= 1 ? 3 : size < 10 ? 2 : size < 100 ? 1 : 0, value);
}

void page_number(Page *page, double value)
{
    write_number(page, value, value);
}

void page_spread(Page *page, Spread spread)
{
    page_number(page, spread.mean);
    if (spread.count < 2)
        return;
    fputs("<small> &plusmn; ", page->html);
    write_number(page, spread.deviation, spread.mean);
    fputs("</small>", page->html);
}

/* Once the colours have run out, lines are dashed. */
static void write_class(Page *page, size_t index)
{
    fprintf(page->html, "c%zu d%zu", index % PAGE_COLOURS, index / PAGE_COLOURS % 3);
}

void page_key(Page *page, size_t index, const char *name)
{
    fputs("<span class=\"key\"><svg viewBox=\"0 0 24 10\" class=\"", page->html);
    write_class(page, index);
    fputs("\"><path d=\"M0 5h24\"/></svg>", page->html);
    page_text(page, name);
    fputs("</span>", page->html);
}

static void write_corner(Page *page, const Frame *frame, const BandPoint *point, int deviations)
{
    fprintf(page->html, "%.1f,%.1f ", frame_x(frame, point->x),
            frame_y(frame, point->y.mean + deviations * point->y.deviation));
}

static void draw_band(Page *page, const Frame *frame, const Band *band)
{
    const BandPoint *end = band->points + band->count;
    fputs("<title>", page->html);
    page_text(page, band->name);
    fputs("</title><polygon points=\"", page->html);
    for (const BandPoint *point = band->points; point < end; point++)
        write_corner(page, frame, point, 1);
    for (size_t i = band->count; i-- > 0;)
        write_corner(page, frame, &band->points[i], -1);
    fputs("\"/><polyline points=\"", page->html);
    for (const BandPoint *point = band->points; point < end; point++)
        write_corner(page, frame, point, 0);
    fputs("\"/>", page->html);
    for (const BandPoint *point = band->points; point < end; point++) {
        fprintf(page->html, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3.5\"><title>",
                frame_x(frame, point->x), frame_y(frame, point->y.mean));
        page_text(page, band->name);
        fprintf(page->html, ": %.4g &plusmn; %.2g at %.4g</title></circle>", point->y.mean,
                point->y.deviation, point->x);
    }
}

static void draw_level(Page *page, const Frame *frame, const BandChart *chart)
{
    double left = frame_x(frame, frame->across.low), y = frame_y(frame, chart->level);
    bool at_top = axis_fraction(&frame->up, chart->level) > 0.95;
    fprintf(page->html,
            "<line class=\"level\" x1=\"%.1f\" x2=\"%.1f\" y1=\"%.1f\" y2=\"%.1f\"/>"
            "<text class=\"level\" x=\"%.1f\" y=\"%.1f\">",
            left, frame_x(frame, frame->across.high), y, y, left + 8, y + (at_top ? 16 : -6));
    page_text(page, chart->level_name);
    fputs(": ", page->html);
    page_number(page, chart->level);
    fputs("</text>\n", page->html);
}

/* False if there is no point. */
static bool fit_frame(const BandChart *chart, Frame *frame)
{
    double left = INFINITY, right = 0, low = chart->level, high = chart->level;
    for (const Band *band = chart->bands; band < chart->bands + chart->count; band++)
        for (const BandPoint *point = band->points; point < band->points + band->count; point++) {
            left = fmin(left, point->x);
            right = fmax(right, point->x);
            low = fmin(low, fmax(point->y.mean - point->y.deviation, point->y.least));
            high = fmax(high, fmin(point->y.mean + point->y.deviation, point->y.most));
        }
    if (right <= 0)
        return false;
    *frame = (Frame){960, 460, axis_logarithmic(left, right), axis_linear(low, high, 0, true)};
    return true;
}

void page_bands(Page *page, const BandChart *chart)
{
    const Band *bands = chart->bands;
    Frame frame;
    if (!fit_frame(chart, &frame))
        return;
    fputs("<figure class=\"bands\"><figcaption><b>", page->html);
    page_text(page, chart->title);
    fputs("</b> ", page->html);
    bool any_strong = false;
    for (size_t i = 0; i < chart->count; i++) {
        any_strong |= bands[i].strong;
        fputs(bands[i].strong ? "<span class=\"strong\">" : "<span>", page->html);
        page_key(page, i, bands[i].name);
        fputs("</span>", page->html);
    }
    fputs("</figcaption>\n", page->html);
    frame_open(page, &frame, chart->caption);
    if (!isnan(chart->level))
        draw_level(page, &frame, chart);
    for (size_t i = chart->count; i-- > 0;) { /* so that the first lies on top */
        fprintf(page->html, "<g class=\"%s",
                bands[i].strong ? "strong "
                : any_strong    ? "faint "
                                : "");
        write_class(page, i);
        fputs("\">", page->html);
        draw_band(page, &frame, &bands[i]);
        fputs("</g>\n", page->html);
    }
    fputs("</svg></figure>\n", page->html);
}

static double percent_of(const Axis *axis, double value)
{
    return 5 + 90 * axis_fraction(axis, value);
}

void page_strip_ticks(Page *page, const Axis *axis)
{
    fputs("<svg class=\"chart\">", page->html);
    for (int i = 0; i < axis->tick_count; i++)
        fprintf(page->html, "<text x=\"%.2f%%\" y=\"18\" text-anchor=\"middle\">%g</text>",
                percent_of(axis, axis->ticks[i]), axis->ticks[i]);
    fputs("</svg>", page->html);
}

static void open_strip(Page *page, const Axis *axis, const char *classes)
{
    fprintf(page->html, "<svg class=\"%s\" role=\"img\">", classes);
    for (int i = 0; i < axis->tick_count; i++) {
        double x = percent_of(axis, axis->ticks[i]);
        fprintf(page->html, "<line x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"100%%\"/>", x, x);
    }
}

void page_strip(Page *page, const Axis *axis, double *values, size_t count)
{
    Spread spread = spread_of(values, count);
    open_strip(page, axis, "chart c0");
    for (size_t i = 0; i < spread.count; i++)
        fprintf(page->html,
                "<circle cx=\"%.2f%%\" cy=\"50%%\" r=\"4\"><title>%.4g</title></circle>",
                percent_of(axis, values[i]), values[i]);
    double mean = percent_of(axis, spread.mean);
    if (spread.count)
        fprintf(page->html,
                "<line class=\"mean\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"15%%\" y2=\"85%%\"/>", mean,
                mean);
    fputs("</svg>", page->html);
}

void page_strip_interval(Page *page, const Axis *axis, double value, double margin)
{
    double zero = percent_of(axis, 0);
    open_strip(page, axis, "chart interval");
    fprintf(page->html,
            "<line class=\"zero\" x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"100%%\"/>"
            "<line class=\"bar\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"50%%\" y2=\"50%%\"/>"
            "<circle cx=\"%.2f%%\" cy=\"50%%\" r=\"5\"/></svg>",
            zero, zero, percent_of(axis, value - margin), percent_of(axis, value + margin),
            percent_of(axis, value));
}
