/* The linear assignment problem, on sparse pairs. */
#ifndef DATA_ASSIGNMENT_H
#define DATA_ASSIGNMENT_H

#include <evloom/node.h>

#include "base/list.h"

typedef struct {
    int row, column; /* from 0 */
    double gain;     /* above 0 */
} Candidate;

typedef LIST(Candidate) Candidates;

/*
 * Keeps the candidates with the largest sum of gains among which no row or column comes twice. They
 * must be in order of row, and stay so.
 */
bool assignment_solve(Candidates *candidates, LoomError *error);

#endif
