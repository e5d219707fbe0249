#include "report/event_rate.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "report/axis.h"

enum {
    WIDTH = 960,
    HEIGHT = 360,
    LETTERS = 16,
    TEXT_COLUMNS = 80,
    TEXT_ROWS = 8,
};

static size_t place_of(int64_t bin)
{
    return (uint64_t)bin % RATE_BINS;
}

static void double_bins(EventRate *rate)
{
    const EventRate before = *rate;
    memset(rate->counts, 0, sizeof rate->counts);
    for (int64_t bin = before.first; bin < before.end; bin++)
        for (int polarity = 0; polarity < 2; polarity++)
            rate->counts[place_of(bin >> 1)][polarity] += before.counts[place_of(bin)][polarity];
    rate->first >>= 1;
    rate->end = (rate->end + 1) >> 1;
    rate->shift++;
}

void event_rate_add(EventRate *rate, const LoomEvents *events, int64_t t_min, int64_t t_max)
{
    if (!events->count)
        return;
    if (!rate->end)
        rate->origin = events->t[0];
    int64_t first, end;
    for (;; double_bins(rate)) {
        first = MIN(rate->first, (t_min - rate->origin) >> rate->shift);
        end = MAX(rate->end, ((t_max - rate->origin) >> rate->shift) + 1);
        if (end - first <= RATE_BINS)
            break;
    }
    rate->first = first;
    rate->end = end;
    rate->latest = MAX(rate->latest, t_max - rate->origin);
    for (size_t i = 0; i < events->count; i++)
        rate->counts[place_of((events->t[i] - rate->origin) >> rate->shift)][events->p[i]]++;
}

typedef struct {
    int bins;
    double start, bin_seconds;
    double off[RATE_BINS], all[RATE_BINS], peak; /* events a second */
} Curve;

/* The last bin is a part of one, and is left out if that is too short to give a rate. */
static Curve curve_of(EventRate rate, int most_bins)
{
    while (rate.end - rate.first > most_bins)
        double_bins(&rate);
    double bin_us = ldexp(1, rate.shift);
    double last = (double)(rate.latest + 1) / bin_us - (double)(rate.end - 1);
    Curve curve = {.bins = (int)(rate.end - rate.first) - (last < 0.5),
                   .start = (double)rate.first * bin_us * 1e-6,
                   .bin_seconds = bin_us * 1e-6};
    for (int i = 0; i < curve.bins; i++) {
        const int64_t *counts = rate.counts[place_of(rate.first + i)];
        double seconds = curve.bin_seconds * (rate.first + i == rate.end - 1 ? last : 1);
        curve.off[i] = (double)counts[0] / seconds;
        curve.all[i] = (double)(counts[0] + counts[1]) / seconds;
        curve.peak = fmax(curve.peak, curve.all[i]);
    }
    return curve;
}

typedef struct {
    char text[32];
} Label;

static Label label_of(double rate)
{
    int thousands = rate >= 1e9 ? 3 : rate >= 1e6 ? 2 : rate >= 1e3;
    Label label;
    snprintf(label.text, sizeof label.text, "%.4g%s", rate / pow(1000, thousands),
             (const char *[]){"", "k", "M", "G"}[thousands]);
    return label;
}

/* `anchor` is the fraction of the text that lies to the left of x. */
static void write_at(const Picture *picture, int x, int y, double anchor, const char *text,
                     Colour colour)
{
    int width = picture_text_width(text, LETTERS);
    picture_text(picture, (Area){x - (int)(anchor * width), y, width, LETTERS}, text, colour);
}

static void draw_axes(const Picture *picture, Area plot, const Axis *across, const Axis *up)
{
    for (int i = 0; i < up->tick_count; i++) {
        int y = plot.y + (int)lrint(plot.height * (1 - axis_fraction(up, up->ticks[i])));
        picture_fill(picture, (Area){plot.x, y, plot.width, 1}, COLOUR_TEXT, 0.2F);
        write_at(picture, plot.x - 8, y - LETTERS / 2, 1, label_of(up->ticks[i]).text, COLOUR_TEXT);
    }
    for (int i = 0; i < across->tick_count; i++) {
        int x = plot.x + (int)lrint(plot.width * axis_fraction(across, across->ticks[i]));
        char text[32];
        snprintf(text, sizeof text, "%g s", across->ticks[i]);
        picture_fill(picture, (Area){x, plot.y + plot.height, 1, 5}, COLOUR_TEXT, 1);
        write_at(picture, x, plot.y + plot.height + 8, 0.5, text, COLOUR_TEXT);
    }
}

bool event_rate_draw(const EventRate *rate, Picture *picture, LoomError *error)
{
    if (!picture_create(picture, WIDTH, HEIGHT, error))
        return false;
    const Curve curve = curve_of(*rate, RATE_BINS);
    const Area plot = {64, 40, WIDTH - 96, HEIGHT - 76};
    const Axis up = axis_linear(0, curve.peak, 0, true);
    const Axis across =
        axis_linear(curve.start, curve.start + curve.bins * curve.bin_seconds, 0, false);
    draw_axes(picture, plot, &across, &up);
    for (int x = 0; curve.bins && x < plot.width; x++) {
        int bin = x * curve.bins / plot.width, bottom = plot.y + plot.height;
        int all = (int)lrint(plot.height * axis_fraction(&up, curve.all[bin]));
        int off = (int)lrint(plot.height * axis_fraction(&up, curve.off[bin]));
        picture_fill(picture, (Area){plot.x + x, bottom - all, 1, all}, COLOUR_ON, 1);
        picture_fill(picture, (Area){plot.x + x, bottom - off, 1, off}, COLOUR_OFF, 1);
    }
    char title[96];
    snprintf(title, sizeof title, "Events a second, in bins of %.4g ms", curve.bin_seconds * 1e3);
    write_at(picture, plot.x, 10, 0, title, COLOUR_TEXT);
    write_at(picture, plot.x + plot.width - 3 * LETTERS, 10, 1, "ON", COLOUR_ON);
    write_at(picture, plot.x + plot.width, 10, 1, "OFF", COLOUR_OFF);
    return true;
}

void event_rate_print(const EventRate *rate, FILE *file)
{
    static const char *const eighths[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const Curve curve = curve_of(*rate, TEXT_COLUMNS - 10);
    if (curve.peak == 0)
        return;
    fprintf(file, "\nevents a second, in bins of %.4g ms\n", curve.bin_seconds * 1e3);
    for (int row = TEXT_ROWS - 1; row >= 0; row--) {
        fprintf(file, "%7s │", row == TEXT_ROWS - 1 ? label_of(curve.peak).text : row ? "" : "0");
        for (int i = 0; i < curve.bins; i++) {
            int height = (int)ceil(8 * TEXT_ROWS * (curve.all[i] / curve.peak)) - 8 * row;
            fputs(eighths[MIN(MAX(height, 0), 8)], file);
        }
        fputc('\n', file);
    }
    fprintf(file, "%9s%-12.4g%*.4g s\n", "", curve.start, MAX(curve.bins - 14, 0),
            curve.start + curve.bins * curve.bin_seconds);
}
