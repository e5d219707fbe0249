/* Reads windows of a data set's recordings by seeking, and keeps a few of the files open. */
#ifndef DATASETS_WINDOW_READER_H
#define DATASETS_WINDOW_READER_H

#include "datasets/data_set.h"

/* A Layout's `read` and `close`. */
bool read_window(DataSet *set, const Clip *clip, LabelledWindow *window, LoomError *error);
void close_window_reader(DataSet *set);

#endif
