#include "subsample/governor.h"

#include <math.h>

#include "base/numbers.h"

enum {
    BINS_IN_OCTAVE = 36,
};

static const double shortest_latency = 1e-5;
/* With each window. */
static const double surprise_fades = 0.995, trials_fade = 0.99;

static void count_latency(Governor *self, double seconds)
{
    double bin = ceil(BINS_IN_OCTAVE * log2(fmax(seconds / shortest_latency, 1)));
    self->latencies[(int)fmin(bin, LATENCY_BINS - 1)]++;
    self->worst_latency = fmax(self->worst_latency, seconds);
}

double governor_latency(const Governor *self, double fraction)
{
    int bin = 0;
    for (int64_t within = self->latencies[0]; (double)within < fraction * (double)self->completed;)
        within += self->latencies[++bin];
    return fmin(shortest_latency * exp2((double)bin / BINS_IN_OCTAVE), self->worst_latency);
}

/* A window's cost is the time by which it put off the end of the work, however stages overlap. */
void governor_complete(Governor *self, int64_t windows, double time)
{
    for (; self->completed < self->sent_count; self->completed++) {
        const InFlight *entry = &self->in_flight[self->completed % GOVERNOR_MAX_IN_FLIGHT];
        if (entry->window >= windows)
            return;
        count_latency(self, time - entry->closed);
        /* The first pays for cold caches and fresh pages, and serves only until the second. */
        if (self->completed == 1)
            self->cost = (Cost){0};
        if (self->completed > 1)
            self->surprise = fmax(self->surprise * surprise_fades, time - entry->expected);
        cost_learn(&self->cost, entry->events,
                   fmax(time - fmax(entry->sent, self->last_completion), 0));
        self->last_completion = time;
    }
}

/* By how much the oldest window is known to have overrun its prediction. */
static double overrun(const Governor *self)
{
    if (self->completed == self->sent_count)
        return 0;
    const InFlight *oldest = &self->in_flight[self->completed % GOVERNOR_MAX_IN_FLIGHT];
    double begun = fmax(oldest->sent, self->last_completion);
    return fmax(self->informed - begun - cost_seconds(&self->cost, oldest->events), 0);
}

/* How long the windows on their way will still take, if each overruns as the oldest does. */
static double backlog(const Governor *self, double now, double each_overruns)
{
    double end = self->last_completion;
    for (int64_t i = self->completed; i < self->sent_count; i++) {
        const InFlight *entry = &self->in_flight[i % GOVERNOR_MAX_IN_FLIGHT];
        end = fmax(end, entry->sent) + cost_seconds(&self->cost, entry->events) + each_overruns;
    }
    return fmax(end - now, 0);
}

/*
 * What a window should cost, after such a wait for its turn. The wait is steered to somewhat less
 * than the limit allows, so that a long pipeline stays full and a burst still has room; and gently,
 * so that windows are thinned alike.
 */
static double affordable(const Governor *self, double limit, double wait)
{
    double wanted = 0.75 * fmax(limit - self->period, 0);
    double gain = fmin(0.5, 3 * self->period / limit);
    return fmin(limit - wait, self->period + gain * (wanted - wait));
}

/* Trials come quickly at first, and in the long run take one window in about twenty. */
static bool is_trial_due(const Governor *self)
{
    return (double)(self->sent_count - self->last_trial) >= 2 + self->trials * self->trials;
}

/* Thins only as far as that is known to pay. `trial` tells if it goes further, to find out. */
static double events_for(const Governor *self, double events, double seconds, bool *trial)
{
    double least = self->least_fraction * events;
    double fitting = fmax(cost_events(&self->cost, seconds), least);
    double known = fmin(events, fmax(fitting, cost_least_events(&self->cost, -2)));
    double hoped = fmax(fitting, cost_least_events(&self->cost, 2));
    *trial = hoped < 0.7 * known && is_trial_due(self);
    return *trial ? fmax(known / 2, least) : known;
}

static void follow_period(Governor *self, double closed)
{
    double gap = fmax(closed - self->last_closed, 0);
    if (self->period > 0)
        self->period += (fmin(gap, 4 * self->period) - self->period) / 16;
    else if (self->last_closed != 0)
        self->period = gap;
    self->last_closed = closed;
}

/* Idle stages take even a window that will be late, if it is the freshest or they starve. */
static bool takes_late(const Governor *self, const InFlight *entry)
{
    return self->completed == self->sent_count &&
           (entry->sent - entry->closed <= self->period ||
            entry->sent - self->last_completion > 4 * self->budget);
}

double governor_admit(Governor *self, InFlight entry)
{
    follow_period(self, entry.closed);
    double reserve = fmin(fmax(1.25 * self->surprise, 0.3 * self->budget), 0.7 * self->budget);
    double limit = self->budget - reserve, waited = entry.sent - entry.closed;
    double overruns = overrun(self), ahead = backlog(self, entry.sent, overruns);
    bool lagging = ahead > 0 || waited > self->period;
    double seconds = lagging ? affordable(self, limit, waited + ahead) : limit - waited;
    if (self->dropping)
        seconds = fmin(seconds, self->period);

    double offered = entry.events;
    bool trial = false;
    entry.events = events_for(self, offered, seconds, &trial);
    double takes = ahead + overruns + cost_seconds(&self->cost, entry.events);
    self->dropping = self->sent_count - self->completed == GOVERNOR_MAX_IN_FLIGHT ||
                     (waited + takes > limit && !takes_late(self, &entry));
    if (self->dropping)
        return GOVERNOR_DROPS;
    self->trials = self->trials * trials_fade + trial;
    self->last_trial = trial ? self->sent_count : self->last_trial;
    entry.expected = entry.sent + takes;
    self->in_flight[self->sent_count++ % GOVERNOR_MAX_IN_FLIGHT] = entry;
    return entry.events < offered ? entry.events : INFINITY;
}
