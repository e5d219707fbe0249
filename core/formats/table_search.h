/* Finds the tables of events among the named arrays of an HDF5, .npz or MATLAB file. */
#ifndef FORMATS_TABLE_SEARCH_H
#define FORMATS_TABLE_SEARCH_H

#include "base/list.h"
#include "formats/table.h"

typedef struct {
    const char *path; /* such as "/events/x" */
    int rank;
    int64_t shape[2];
    int fields;            /* that are numbers, in an array of records */
    bool titled_as_events; /* those fields */
    bool alias;            /* another name for an array, and so no stream of its own */
    ColumnRole role;       /* these are the search's own */
    bool xy;               /* it has the role of x, and y in its second column */
    size_t stem;           /* the length of the path without what names the role */
} ListedArray;

typedef LIST(ListedArray) ArrayList;

typedef struct {
    int count;                   /* 1 for a whole table, or one array for each role */
    size_t arrays[COLUMN_ROLES]; /* places in the list */
    int along[COLUMN_ROLES];     /* the axis of each that counts events */
    bool xy;                     /* x and y are the two columns of one array */
    int64_t rows;
    TableHead head; /* only of separate columns */
} FoundTable;

/* Offers each table as a stream, and gives the chosen one. */
bool table_search(Decoder *decoder, ArrayList *arrays, FoundTable *found, LoomError *error);

#endif
