/* How many classes a network has, by their names and by its stored weights. */
#ifndef NETWORK_CLASS_COUNT_H
#define NETWORK_CLASS_COUNT_H

#include <evloom/node.h>

typedef struct {
    const char *names;
    const char *tensor; /* a stored one with a value for each class */
    int64_t stored;     /* its length, or 0 if there is none */
    bool may_differ;    /* from that, since the tensor can begin afresh */
    int fresh, most;    /* their number if nothing says, and its limit */
} KnownClasses;

/* Their number, or 0 with an error. */
int count_classes(KnownClasses known, LoomError *error);

/*
 * For each of `count` wanted classes, the known one whose predictor it takes, or -1. That is the
 * one of its name. If there are as many of each, the others share out the rest.
 */
void match_classes(const char *known, int known_count, const char *wanted, int count, int *rows);

#endif
