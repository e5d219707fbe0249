/*
 * The Hungarian method, by shortest augmenting paths. Each row also has a column of its own, with
 * no gain, which stands for leaving it out.
 */
#include "data/assignment.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/numbers.h"

enum {
    NONE = -1
};

typedef struct {
    size_t first, end; /* its candidates */
    int column;
    double profit;
} Row;

typedef struct {
    int row, reached_from;
    double price, distance;
} Column;

typedef struct {
    const Candidate *candidates;
    Row *rows;
    Column *columns;
    int own_columns; /* where those begin */
    int *reached;    /* columns, of which the first `settled` have their final distance */
    int reached_count, settled;
} Search;

static void reach(Search *search, int row, int index, double distance)
{
    Column *column = &search->columns[index];
    distance += search->rows[row].profit + column->price;
    /* Rounding must not shorten the way to a settled column. */
    if (search->settled)
        distance = MAX(distance, search->columns[search->reached[search->settled - 1]].distance);
    if (column->distance == INFINITY)
        search->reached[search->reached_count++] = index;
    if (distance < column->distance) {
        column->distance = distance;
        column->reached_from = row;
    }
}

static int settle_nearest(Search *search)
{
    int *reached = search->reached, nearest = search->settled;
    for (int i = nearest + 1; i < search->reached_count; i++)
        if (search->columns[reached[i]].distance < search->columns[reached[nearest]].distance)
            nearest = i;
    int index = reached[nearest];
    reached[nearest] = reached[search->settled];
    return reached[search->settled++] = index;
}

static void add_row(Search *search, int added)
{
    int index = NONE;
    double distance = 0;
    search->reached_count = search->settled = 0;
    for (int row = added; row != NONE; row = search->columns[index].row) {
        for (size_t i = search->rows[row].first; i < search->rows[row].end; i++)
            reach(search, row, search->candidates[i].column, distance - search->candidates[i].gain);
        reach(search, row, search->own_columns + row, distance);
        index = settle_nearest(search);
        distance = search->columns[index].distance;
    }
    search->rows[added].profit -= distance;
    for (int i = 0; i < search->reached_count; i++) {
        Column *column = &search->columns[search->reached[i]];
        if (i < search->settled && column->row != NONE) {
            column->price += distance - column->distance;
            search->rows[column->row].profit -= distance - column->distance;
        }
        column->distance = INFINITY;
    }
    while (index != NONE) {
        int row = search->columns[index].row = search->columns[index].reached_from;
        int freed = search->rows[row].column;
        search->rows[row].column = index;
        index = freed;
    }
}

static void solve(Search *search, int rows, Candidates *candidates)
{
    for (int row = 0; row < rows; row++)
        search->rows[row] = (Row){.column = NONE};
    for (int index = 0; index < search->own_columns + rows; index++)
        search->columns[index] = (Column){.row = NONE, .distance = INFINITY};
    for (size_t i = 0; i < candidates->count; i++) {
        Row *row = &search->rows[candidates->items[i].row];
        row->first = row->end ? row->first : i;
        row->end = i + 1;
    }
    for (int row = 0; row < rows; row++)
        add_row(search, row);
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++)
        if (search->rows[candidates->items[i].row].column == candidates->items[i].column)
            candidates->items[kept++] = candidates->items[i];
    candidates->count = kept;
}

bool assignment_solve(Candidates *candidates, LoomError *error)
{
    if (!candidates->count)
        return true;
    Search search = {.candidates = candidates->items};
    for (size_t i = 0; i < candidates->count; i++)
        search.own_columns = MAX(search.own_columns, candidates->items[i].column + 1);
    int rows = candidates->items[candidates->count - 1].row + 1;
    size_t columns = (size_t)search.own_columns + (size_t)rows;
    search.rows = memory_new((size_t)rows * sizeof(Row), error);
    search.columns = memory_new(columns * sizeof(Column), error);
    search.reached = memory_new(columns * sizeof(int), error);
    bool ready = search.rows && search.columns && search.reached;
    if (ready)
        solve(&search, rows, candidates);
    free(search.rows);
    free(search.columns);
    free(search.reached);
    return ready;
}
