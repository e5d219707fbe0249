#include "report/axis.h"

#include <math.h>

#include "base/numbers.h"

enum {
    LEFT = 54,
    RIGHT = 24,
    TOP = 10,
    BOTTOM = 36,
    USUAL_TICKS = 7,
};

#define SLACK 1e-6

static void add_tick(Axis *axis, double value)
{
    double fraction = axis->logarithmic ? value : axis->high - axis->low;
    if (value >= axis->low - SLACK * fraction && value <= axis->high + SLACK * fraction &&
        axis->tick_count < AXIS_MAX_TICKS)
        axis->ticks[axis->tick_count++] = value + 0.0; /* not -0 */
}

Axis axis_linear(double low, double high, double least_tick, bool rounded)
{
    if (!(high - low > SLACK * fabs(low))) {
        double margin = low != 0 ? fabs(low) / 10 : 1;
        high = low + margin;
        low -= low != 0 ? margin : 0;
    }
    double rough = (high - low) / USUAL_TICKS, decade = pow(10, floor(log10(rough)));
    double steps = rough / decade;
    double tick = fmax(decade * (steps <= 1   ? 1
                                 : steps <= 2 ? 2
                                 : steps <= 5 ? 5
                                              : 10),
                       least_tick);
    double first = floor(low / tick + SLACK), last = ceil(high / tick - SLACK);
    Axis axis = {.low = rounded ? first * tick : low, .high = rounded ? last * tick : high};
    for (int i = 0; i < AXIS_MAX_TICKS; i++)
        add_tick(&axis, (first + i) * tick);
    return axis;
}

Axis axis_logarithmic(double low, double high)
{
    static const double multiples[] = {1, 2, 5};
    Axis axis = {low / 1.15, high * 1.15, .logarithmic = true};
    double decades = log10(axis.high / axis.low);
    if (decades < 1) {
        axis = axis_linear(axis.low, axis.high, 0, false);
        axis.logarithmic = true;
        return axis;
    }
    int stride = (int)ceil(decades / USUAL_TICKS);
    for (int power = (int)floor(log10(axis.low)); power <= log10(axis.high); power += stride)
        for (size_t i = 0; i < (decades < 3.5 ? COUNT_OF(multiples) : 1); i++)
            add_tick(&axis, multiples[i] * pow(10, power));
    return axis;
}

double axis_fraction(const Axis *axis, double value)
{
    double fraction = axis->logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                                        : (value - axis->low) / (axis->high - axis->low);
    return fmin(fmax(fraction, 0), 1);
}

double frame_x(const Frame *frame, double value)
{
    return LEFT + (frame->width - LEFT - RIGHT) * axis_fraction(&frame->across, value);
}

double frame_y(const Frame *frame, double value)
{
    return TOP + (frame->height - TOP - BOTTOM) * (1 - axis_fraction(&frame->up, value));
}

void frame_open(Page *page, const Frame *frame, const char *caption)
{
    const Axis *across = &frame->across, *up = &frame->up;
    int right = frame->width - RIGHT, bottom = frame->height - BOTTOM;
    fprintf(page->html, "<svg class=\"chart\" role=\"img\" viewBox=\"0 0 %d %d\">\n", frame->width,
            frame->height);
    for (int i = 0; i < up->tick_count; i++) {
        double y = frame_y(frame, up->ticks[i]);
        fprintf(page->html,
                "<line x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\"/>"
                "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n",
                LEFT, right, y, y, LEFT - 6, y + 4, up->ticks[i]);
    }
    for (int i = 0; i < across->tick_count; i++) {
        double x = frame_x(frame, across->ticks[i]);
        if (across->logarithmic)
            fprintf(page->html, "<line x1=\"%.1f\" x2=\"%.1f\" y1=\"%d\" y2=\"%d\"/>", x, x, TOP,
                    bottom);
        fprintf(page->html, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%.10g</text>\n", x,
                bottom + 16, across->ticks[i]);
    }
    fprintf(page->html, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">", (LEFT + right) / 2,
            frame->height - 3);
    page_text(page, caption);
    fputs("</text>\n", page->html);
}
