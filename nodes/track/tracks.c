#include "tracks.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/assignment.h"
#include "data/boxes.h"
#include "motion.h"

/* Costs, which add to motion_cost(). A box continues a track if their sum is under the first. */
#define MOST_COST 4.0
#define MOST_COST_TO_INHERIT 6.0 /* a new track, once believed, takes a lost one's id */
#define WEAK_COST 1.0            /* for each factor of e by which a score is under `confidence` */
#define OTHER_CLASS_COST 1.5
#define LOST_COST 0.5 /* for each window missed */
#define MOST_LOST_COST 2.0
#define UNPROVEN_COST 1.0
#define COVERED_COST 2.0 /* to find a lost object in a box that lies within a better one */

/* A box adds its score, as a share of `confidence`, less the first to the belief in its track. */
#define MIDDLING 0.6
#define MOST_EVIDENCE 1.5
#define ENOUGH_BELIEF 1.0 /* to start a track that has no strong box */
#define MOST_BELIEF 8.0
#define LEAST_BELIEF (-0.5)

#define TWIN_IOU 0.7F      /* two classes' boxes that overlap so much are of one object */
#define COVERED_SHARE 0.7F /* of the smaller box */
#define MOST_CLASS_LEAD 20.0

enum {
    UNPROVEN_MISSES = 2, /* in a row, which end a track that has no id yet */
    OPENING_WINDOWS = 2, /* of a sequence, whose strong boxes need no second */
    NONE = -1,
};

typedef struct {
    Motion motion;
    Passage passage;
    int32_t id; /* 0 until it is believed */
    int32_t class_id;
    double class_lead; /* of that class's scores over the others' */
    double belief;
    bool strong; /* one of its boxes was */
    bool ended;
    int64_t first_step, step; /* of its first and last boxes */
    int places[2];            /* of its boxes in the latest window and the one before, or NONE */
    LoomBox first_box;
    int64_t first_t;
} Track;

typedef struct {
    LoomBox box; /* its track is 0 unless it is shown */
    int order;
    bool covered; /* by a better box */
    bool taken;
} Sighting;

typedef LIST(Sighting) Sightings;

struct Tracks {
    int64_t crowded_out;
    TrackRules rules;
    Census *census;
    LIST(Track) list;
    Sightings windows[2]; /* the latest and the one before */
    Candidates pairs;
    LIST(LoomBox) shown;
    int64_t step, t; /* of the latest window */
    int32_t last_id;
};

Tracks *tracks_new(TrackRules rules, Census *census, LoomError *error)
{
    Tracks *self = memory_new(sizeof *self, error);
    if (self)
        *self = (Tracks){.rules = rules, .census = census};
    return self;
}

void tracks_free(Tracks *self)
{
    if (!self)
        return;
    free(self->list.items);
    free(self->windows[0].items);
    free(self->windows[1].items);
    free(self->pairs.items);
    free(self->shown.items);
    free(self);
}

/* ---- A window's boxes --------------------------------------------------------------------- */

static int best_first(const void *first, const void *second)
{
    const Sighting *a = first, *b = second;
    if (a->box.score != b->box.score)
        return a->box.score > b->box.score ? -1 : 1;
    return a->order - b->order;
}

/* A detector often boxes a part of an object as well as the whole. */
static bool one_covers_other(const LoomBox *a, const LoomBox *b)
{
    return a->class_id == b->class_id &&
           box_intersection(a, b) > COVERED_SHARE * MIN(a->w * a->h, b->w * b->h);
}

static bool take_boxes(Sightings *window, BoxSpan boxes, LoomError *error)
{
    window->count = 0;
    for (size_t i = 0; i < boxes.count; i++) {
        Sighting sighting = {.box = boxes.boxes[i], .order = (int)i};
        LoomBox *box = &sighting.box;
        box->track = 0;
        bool real = box_is_finite(box) && box->w > 0 && box->h > 0 && box->score > 0;
        if (real && box->class_id != UNLABELLED && !LIST_ADD(window, sighting, error))
            return false;
    }
    if (window->count)
        qsort(window->items, window->count, sizeof(Sighting), best_first);
    size_t kept = 0;
    for (size_t i = 0; i < MIN(window->count, TRACKS_MAX_BOXES); i++) {
        Sighting sighting = window->items[i];
        bool twin = false;
        for (const Sighting *better = window->items; better < window->items + kept; better++) {
            twin |= better->box.class_id != sighting.box.class_id &&
                    loom_box_iou(&better->box, &sighting.box) > TWIN_IOU;
            sighting.covered |= one_covers_other(&better->box, &sighting.box);
        }
        if (!twin)
            window->items[kept++] = sighting;
    }
    window->count = kept;
    return true;
}

BoxSpan tracks_boxes(Tracks *self, int age)
{
    size_t count = 0;
    for (size_t i = 0; i < self->windows[age].count; i++)
        if (self->windows[age].items[i].box.track)
            self->shown.items[count++] = self->windows[age].items[i].box;
    return (BoxSpan){self->shown.items, count};
}

/* ---- Matching ----------------------------------------------------------------------------- */

static double strength_of(const Tracks *self, const LoomBox *box)
{
    return box->score / (float)self->rules.confidence;
}

static int64_t misses_of(const Tracks *self, const Track *track)
{
    return self->step - track->step - 1;
}

static double cost_of(const Tracks *self, const Track *track, const Sighting *sighting)
{
    const LoomBox *box = &sighting->box;
    double cost = motion_cost(&track->motion, box, self->t);
    if (cost == INFINITY)
        return cost;
    int64_t misses = misses_of(self, track);
    return cost - WEAK_COST * log(MIN(strength_of(self, box), 1)) +
           MIN(LOST_COST * (double)misses, MOST_LOST_COST) +
           (box->class_id != track->class_id ? OTHER_CLASS_COST : 0) +
           (misses && sighting->covered ? COVERED_COST : 0);
}

static bool match(Tracks *self, LoomError *error)
{
    self->pairs.count = 0;
    for (int row = 0; row < (int)self->list.count; row++) {
        const Track *track = &self->list.items[row];
        for (int column = 0; column < (int)self->windows->count; column++) {
            double gain = MOST_COST - cost_of(self, track, &self->windows->items[column]);
            /* A track without an id is as free to take a box, but yields to one that has. */
            Candidate pair = {row, column, track->id ? gain : MAX(gain - UNPROVEN_COST, gain / 8)};
            if (gain > 0 && !LIST_ADD(&self->pairs, pair, error))
                return false;
        }
    }
    return assignment_solve(&self->pairs, error);
}

/* ---- A track's life ----------------------------------------------------------------------- */

static void vote(Track *track, int32_t class_id, double weight)
{
    track->class_lead += class_id == track->class_id ? weight : -weight;
    if (track->class_lead < 0)
        track->class_id = class_id;
    track->class_lead = MIN(fabs(track->class_lead), MOST_CLASS_LEAD);
}

static void show(Tracks *self, const Track *track)
{
    for (int age = 0; age < 2; age++) {
        if (track->places[age] == NONE)
            continue;
        LoomBox *box = &self->windows[age].items[track->places[age]].box;
        box->track = track->id;
        box->class_id = track->class_id;
    }
}

static bool is_part_of_a_shown_box(const Tracks *self, const LoomBox *box)
{
    for (size_t i = 0; i < self->windows->count; i++) {
        const LoomBox *other = &self->windows->items[i].box;
        if (other->track && one_covers_other(other, box))
            return true;
    }
    return false;
}

static void add_box(Tracks *self, Track *track, int place)
{
    Sighting *sighting = &self->windows->items[place];
    const LoomBox *box = &sighting->box;
    double strength = strength_of(self, box), evidence = MIN(strength - MIDDLING, MOST_EVIDENCE);
    if (!track->id && evidence > 0 && self->step > OPENING_WINDOWS &&
        is_part_of_a_shown_box(self, box)) {
        evidence /= 6;
    } else if (strength >= 1) {
        track->strong = true;
        track->belief = MAX(track->belief, 0);
    }
    track->belief = MAX(MIN(track->belief + evidence, MOST_BELIEF), LEAST_BELIEF);
    vote(track, box->class_id, MIN(strength, 2));
    census_follow(self->census, &track->passage, box);
    track->step = self->step;
    track->places[0] = place;
    sighting->taken = true;
}

/* The lost track that a new one most likely continues, or NULL. */
static Track *find_ancestor(const Tracks *self, const Track *heir)
{
    Track *best = NULL;
    double least = MOST_COST_TO_INHERIT - MOST_LOST_COST;
    for (Track *lost = self->list.items; lost < self->list.items + self->list.count; lost++) {
        if (!lost->id || lost->ended || lost->step >= heir->first_step)
            continue;
        double cost = motion_cost(&lost->motion, &heir->first_box, heir->first_t) +
                      (lost->class_id != heir->class_id ? 2 * OTHER_CLASS_COST : 0);
        if (cost < least) {
            least = cost;
            best = lost;
        }
    }
    return best;
}

static void give_id(Tracks *self, Track *track)
{
    Track *ancestor = find_ancestor(self, track);
    if (!ancestor) {
        track->id = self->last_id = self->last_id % INT32_MAX + 1;
        return;
    }
    track->id = ancestor->id;
    track->belief = MAX(track->belief, ancestor->belief);
    track->passage = ancestor->passage;
    census_follow(self->census, &track->passage, &track->motion.box);
    vote(track, ancestor->class_id, ancestor->class_lead);
    ancestor->id = 0;
    ancestor->ended = true;
}

/* Shows a track's latest boxes if it is believed. */
static void judge(Tracks *self, Track *track, bool needs_second)
{
    bool borne_out = track->strong && (!needs_second || track->step > track->first_step);
    bool repeated = !track->strong && track->belief >= ENOUGH_BELIEF;
    if (track->belief <= 0 || !(track->id || borne_out || repeated))
        return;
    if (!track->id)
        give_id(self, track);
    show(self, track);
}

/* Those with ids go first, so that the others know which boxes are parts of theirs. */
static void continue_tracks(Tracks *self)
{
    for (int with_id = 1; with_id >= 0; with_id--) {
        for (size_t i = 0; i < self->pairs.count; i++) {
            Candidate pair = self->pairs.items[i];
            Track *track = &self->list.items[pair.row];
            if ((track->id != 0) != with_id || track->step == self->step)
                continue;
            motion_update(&track->motion, &self->windows->items[pair.column].box, self->t);
            add_box(self, track, pair.column);
            judge(self, track, true);
        }
    }
}

static bool start_tracks(Tracks *self, LoomError *error)
{
    for (int place = 0; place < (int)self->windows->count; place++) {
        const Sighting *sighting = &self->windows->items[place];
        if (sighting->taken || strength_of(self, &sighting->box) <= MIDDLING)
            continue;
        Track fresh = {.motion = motion_start(&sighting->box, self->t, self->rules.view),
                       .class_id = sighting->box.class_id,
                       .first_step = self->step,
                       .places = {NONE, NONE},
                       .first_box = sighting->box,
                       .first_t = self->t};
        if (!LIST_ADD(&self->list, fresh, error))
            return false;
        Track *track = &self->list.items[self->list.count - 1];
        add_box(self, track, place);
        judge(self, track, self->step > OPENING_WINDOWS);
    }
    return true;
}

static bool remove_ended(Tracks *self, LoomError *error)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->list.count; i++) {
        const Track *track = &self->list.items[i];
        if (!track->ended)
            self->list.items[kept++] = *track;
        else if (track->id && !census_add(self->census, track->class_id, &track->passage, error))
            return false;
    }
    self->list.count = kept;
    return true;
}

static int latest_first(const void *first, const void *second)
{
    const Track *a = first, *b = second;
    if (a->step != b->step)
        return a->step > b->step ? -1 : 1;
    return best_first(&(Sighting){.box = a->motion.box, .order = a->id},
                      &(Sighting){.box = b->motion.box, .order = b->id});
}

static bool age_tracks(Tracks *self, int64_t window_us, LoomError *error)
{
    if (self->list.count > TRACKS_MAX) {
        qsort(self->list.items, self->list.count, sizeof(Track), latest_first);
        self->crowded_out += (int64_t)self->list.count - TRACKS_MAX;
    }
    for (size_t i = 0; i < self->list.count; i++) {
        Track *track = &self->list.items[i];
        int64_t patience_us = motion_patience_us(&track->motion, window_us, self->rules.rest_us);
        track->places[1] = track->places[0];
        track->places[0] = NONE;
        track->ended |= i >= TRACKS_MAX || self->t - window_us - track->motion.t > patience_us ||
                        (!track->id && misses_of(self, track) >= UNPROVEN_MISSES);
    }
    return remove_ended(self, error);
}

bool tracks_step(Tracks *self, BoxSpan boxes, int64_t t, int64_t window_us, LoomError *error)
{
    Sightings spare = self->windows[1];
    self->windows[1] = self->windows[0];
    self->windows[0] = spare;
    self->step++;
    self->t = t;
    if (!take_boxes(self->windows, boxes, error) ||
        !LIST_RESERVE(&self->shown, self->windows->count, error) ||
        !age_tracks(self, window_us, error) || !match(self, error))
        return false;
    continue_tracks(self);
    return start_tracks(self, error);
}

void tracks_settle(Tracks *self)
{
    for (size_t i = 0; i < self->list.count; i++)
        if (self->list.items[i].step == self->step)
            judge(self, &self->list.items[i], false);
}

int64_t tracks_crowded_out(const Tracks *self)
{
    return self->crowded_out;
}

bool tracks_end_all(Tracks *self, LoomError *error)
{
    for (size_t i = 0; i < self->list.count; i++)
        self->list.items[i].ended = true;
    self->step = 0;
    return remove_ended(self, error);
}
