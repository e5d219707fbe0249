#include "datasets/label_clock.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"

enum {
    BATCH = 1024,
    ONE_STRAY_IN = 20, /* a clock fits if no more of the labels lie outside the recording */
    FEWEST_TO_DOUBT = 3,
    COMPARED_WINDOWS = 16,
    ONE_FRAME_US = 1000,
};

/* A guess at what the labels' times mean: the recording's time is t * scale + shift. */
typedef struct {
    double scale;
    int64_t shift;
} Clock;

/* A probe that cannot read sets `failed`, and its answer then means nothing. */
typedef struct {
    Timeline timeline;
    const BoxList *labels;
    BoxMoment *boxed; /* the moments that have boxes */
    size_t count;
    bool failed;
    LoomError *error;
} Aligner;

typedef struct {
    int64_t t[BATCH];
    uint16_t x[BATCH], y[BATCH];
    uint8_t p[BATCH];
    RecordingBatch batch;
} Buffer;

static bool select_span(Aligner *self, int64_t from, int64_t to)
{
    self->failed = self->failed || !recording_select(self->timeline.file, from, to, self->error);
    return !self->failed;
}

static size_t read_more(Aligner *self, Buffer *to)
{
    to->batch = (RecordingBatch){.events = {.t = to->t, .x = to->x, .y = to->y, .p = to->p}};
    self->failed = !recording_read(self->timeline.file, &to->batch, BATCH, self->error);
    return self->failed ? 0 : to->batch.events.count;
}

static bool has_event_from(Aligner *self, int64_t t)
{
    Buffer buffer;
    if (t > self->timeline.last && self->timeline.file && select_span(self, t, INT64_MAX) &&
        read_more(self, &buffer))
        self->timeline.last = buffer.batch.t_max;
    return t <= self->timeline.last;
}

static int64_t time_of(const Aligner *self, size_t index, Clock clock)
{
    double limit = (double)EVENT_MAX_TIME, t = (double)self->boxed[index].t * clock.scale;
    return (int64_t)fmax(fmin(t, limit), -limit) + clock.shift;
}

/* How many labels come before the first whose window begins after the last event. */
static size_t count_begun(Aligner *self, Clock clock)
{
    size_t low = 0, high = self->count;
    for (size_t probe = high - 1; low < high; probe = low + (high - low) / 2)
        if (has_event_from(self, time_of(self, probe, clock) - self->timeline.window_us))
            low = probe + 1;
        else
            high = probe;
    return low;
}

/* A frame just before the first event is usual, and no sign of another clock. */
static size_t count_outside(Aligner *self, Clock clock)
{
    size_t early = 0;
    while (early < self->count &&
           time_of(self, early, clock) < self->timeline.first - self->timeline.window_us)
        early++;
    return early + self->count - count_begun(self, clock);
}

static bool fits(Aligner *self, Clock clock)
{
    return count_outside(self, clock) * ONE_STRAY_IN <= self->count;
}

/* Where shifted labels count from. */
static int64_t start_of(const Aligner *self)
{
    return self->timeline.shift ? self->timeline.shift : self->timeline.first;
}

static bool fits_in_unit(Aligner *self, double unit_us)
{
    return fits(self, (Clock){unit_us, 0}) || fits(self, (Clock){unit_us, start_of(self)});
}

static bool refuse(Aligner *self, const char *cause)
{
    return !self->failed && loom_fail(self->error,
                                      "the labels run from %" PRId64 " to %" PRId64
                                      ", and %.400s begins at %" PRId64 " us: %s",
                                      self->boxed->t, self->boxed[self->count - 1].t,
                                      self->timeline.path, self->timeline.first, cause);
}

#define ASK_FOR_CLOCK "; set label_clock to stored or shifted, as in data.label_clock=shifted"
#define IN_MICROSECONDS "; labels must be in microseconds on the recording's clock"

/* Read as microseconds, labels in a larger unit crowd into the recording's first moments. */
static bool check_unit(Aligner *self)
{
    int64_t last = self->boxed[self->count - 1].t, span = last - self->boxed->t;
    int64_t window = self->timeline.window_us;
    bool crowded = last < window / 4 || span < window / 4 * (int64_t)(self->count - 1);
    bool one_frame = span < ONE_FRAME_US && last >= window && fits(self, (Clock){1, 0});
    if (!crowded || one_frame)
        return true;
    if (fits_in_unit(self, 1e3))
        return refuse(self,
                      "they look like milliseconds, seconds or frame numbers" IN_MICROSECONDS);
    return self->timeline.choice != LABEL_CLOCK_AUTO || !fits_in_unit(self, 10) ||
           refuse(self, "they crowd into its first tenth, and may be in a larger unit; if they are "
                        "microseconds, give data.label_clock=stored");
}

/* The fraction of a label's window's events that lie in its boxes. */
static double fraction_in_boxes(Aligner *self, const BoxMoment *moment, int64_t shift)
{
    const LoomBox *boxes = self->labels->boxes + moment->first;
    double inside = 0, all = 0;
    Buffer buffer;
    if (!select_span(self, moment->t + shift - self->timeline.window_us, moment->t + shift + 1))
        return 0;
    for (size_t count; (count = read_more(self, &buffer)); all += (double)count)
        for (size_t i = 0; i < count; i++) {
            float x = buffer.x[i], y = buffer.y[i];
            const LoomBox *box = boxes;
            while (box < boxes + moment->count &&
                   !(box->x <= x && x < box->x + box->w && box->y <= y && y < box->y + box->h))
                box++;
            inside += box < boxes + moment->count;
        }
    return inside / (all + 1);
}

/* Objects make events, so on the right clock the boxes hold clearly more of them. */
static bool choose_by_events(Aligner *self, int64_t *shift)
{
    const int64_t shifts[] = {0, start_of(self)};
    size_t probes = self->timeline.file ? MIN(self->count, COMPARED_WINDOWS) : 0, wins[2] = {0};
    for (size_t i = 0; i < probes; i++) {
        const BoxMoment *moment = &self->boxed[i * self->count / probes];
        double stored = fraction_in_boxes(self, moment, shifts[0]);
        double shifted = fraction_in_boxes(self, moment, shifts[1]);
        wins[0] += stored > 1.5 * shifted + 0.01;
        wins[1] += shifted > 1.5 * stored + 0.01;
    }
    for (int i = 0; i < 2; i++)
        if (probes > 2 && 2 * wins[i] > probes && wins[i] > 4 * wins[!i]) {
            *shift = shifts[i];
            return true;
        }
    return refuse(self, "they fit both its stored times and Metavision's, which count from its "
                        "start" ASK_FOR_CLOCK);
}

static bool find_shift(Aligner *self, int64_t *shift)
{
    Clock stored = {1, 0}, shifted = {1, start_of(self)};
    *shift = self->timeline.choice == LABEL_CLOCK_SHIFTED ? shifted.shift : 0;
    if (self->timeline.choice != LABEL_CLOCK_AUTO ||
        llabs(shifted.shift) <= self->timeline.window_us)
        return true;
    size_t outside_stored = count_outside(self, stored);
    if (!self->timeline.shift)
        return fits(self, stored) || outside_stored < MIN(self->count, FEWEST_TO_DOUBT) ||
               !fits(self, shifted) ||
               refuse(self, "they seem to count from its first event" ASK_FOR_CLOCK);
    size_t outside_shifted = count_outside(self, shifted);
    if (!fits(self, shifted) || (!outside_stored && outside_shifted))
        return true;
    *shift = shifted.shift;
    return !fits(self, stored) || (outside_stored && !outside_shifted) ||
           choose_by_events(self, shift);
}

static bool check_overlap(Aligner *self, Clock clock)
{
    if (2 * count_outside(self, clock) <= self->count)
        return true;
    if (fits(self, (Clock){1e3, 0}) || fits(self, (Clock){1e6, 0}))
        return refuse(self, "they look like milliseconds or seconds" IN_MICROSECONDS);
    if (time_of(self, self->count - 1, (Clock){1e-3, 0}) > self->timeline.window_us &&
        fits_in_unit(self, 1e-3))
        return refuse(self,
                      "they look like nanoseconds, or count from another start" IN_MICROSECONDS);
    return refuse(self, "most of them lie outside the recording" IN_MICROSECONDS);
}

static void keep_inside(Aligner *self, Clock clock, BoxList *labels, Remarks *remarks)
{
    remark_many(remarks, REMARK_OUTSIDE_RECORDING, self->timeline.path, count_outside(self, clock));
    size_t begun = count_begun(self, clock), kept = 0, boxed = 0;
    for (size_t i = 0; i < labels->moment_count; i++) {
        BoxMoment moment = labels->moments[i];
        moment.t += clock.shift;
        if (!moment.count || (boxed++ < begun && moment.t >= self->timeline.first))
            labels->moments[kept++] = moment;
    }
    labels->moment_count = kept;
}

static bool align(Aligner *self, BoxList *labels, Remarks *remarks)
{
    Clock clock = {.scale = 1};
    if (!check_unit(self) || !find_shift(self, &clock.shift) || !check_overlap(self, clock))
        return false;
    if (clock.shift && self->timeline.choice == LABEL_CLOCK_AUTO)
        remark(remarks, REMARK_SHIFTED, self->timeline.path);
    keep_inside(self, clock, labels, remarks);
    return !self->failed;
}

static bool find_boxed(Aligner *self)
{
    const BoxList *labels = self->labels;
    self->boxed = memory_new(labels->moment_count * sizeof *self->boxed, self->error);
    for (size_t i = 0; self->boxed && i < labels->moment_count; i++)
        if (labels->moments[i].count)
            self->boxed[self->count++] = labels->moments[i];
    return self->boxed;
}

bool labels_align(BoxList *labels, const Timeline *timeline, Remarks *remarks, LoomError *error)
{
    Aligner self = {.timeline = *timeline, .labels = labels, .error = error};
    bool aligned = find_boxed(&self) && (!self.count || align(&self, labels, remarks));
    free(self.boxed);
    return aligned;
}

static bool check_loosely(Aligner *self)
{
    Clock stored = {.scale = 1};
    return check_unit(self) &&
           (count_outside(self, stored) < self->count || check_overlap(self, stored));
}

bool labels_check_times(const BoxList *labels, const Timeline *timeline, LoomError *error)
{
    Aligner self = {.timeline = *timeline, .labels = labels, .error = error};
    bool checked = find_boxed(&self) && (!self.count || check_loosely(&self));
    free(self.boxed);
    return checked;
}
