/*
 * The delete-a-group jackknife: a score, worked out again without each group of the test samples.
 * Scoring nodes set these as metrics, and a sweep makes its intervals of them.
 */
#ifndef DATA_JACKKNIFE_H
#define DATA_JACKKNIFE_H

#include <evloom/node.h>

#include <stdio.h>

#define JACKKNIFE_MARK "/without group "

enum {
    JACKKNIFE_GROUPS = 32 /* or one for each sample, if there are fewer */
};

/* A row of an option table, for the switch `jackknife` in a node's state. */
#define JACKKNIFE_OPTION(State)                                                                    \
    LOOM_SWITCH(State, jackknife, "jackknife", "false",                                            \
                "also score without each of 32 groups of samples, for a sweep's intervals")

typedef struct {
    char text[256];
} JackknifeName;

static inline JackknifeName jackknife_name(const char *metric, int group)
{
    JackknifeName name;
    snprintf(name.text, sizeof name.text, "%.200s" JACKKNIFE_MARK "%d", metric, group);
    return name;
}

#endif
