/* Boxes on disk: JSON lines, or Prophesee's _bbox.npy. A path's extension chooses. */
#ifndef FORMATS_BOX_FILE_H
#define FORMATS_BOX_FILE_H

#include <evloom/node.h>

enum {
    BOX_FILE_MAX_BYTES = 1 << 30, /* for reading */
};

/* The boxes of one time. A line of a .jsonl may have none: a labelled time without objects. */
typedef struct {
    int64_t t;
    size_t first, count; /* in BoxList.boxes */
} BoxMoment;

/* A whole file, in time order, each time once. */
typedef struct {
    size_t moment_count, box_count;
    BoxMoment *moments;
    LoomBox *boxes; /* finite; the score is 1 and the track 0 where the file has none */
    bool numbered;  /* some box gives its class as a number, and not by name */
} BoxList;

typedef struct {
    char *names; /* between commas, in LOOM_CLASS_NAMES_BYTES */
    bool open;   /* a new name joins them; otherwise it is refused */
} ClassNames;

/*
 * Reads a .npy in either of Prophesee's spellings, or else JSON lines. There a class is its number,
 * with or without quotes, or a name. A box that has both goes by its name, and a new one takes the
 * number's place among the names if that is free.
 */
bool box_file_read(const char *path, ClassNames classes, BoxList *list, LoomError *error);

/* The same, for the bytes of a .npy. Free the list even if this fails. */
bool box_list_from_npy(const void *bytes, size_t size, BoxList *list, LoomError *error);

/* Harmless on a zeroed list, and after a failed read. */
void box_list_free(BoxList *list);

typedef struct BoxFile BoxFile;

/*
 * A .npy, in Prophesee's newer spelling, or else JSON lines, which also hold the names in
 * `classes`. It appears on commit.
 */
BoxFile *box_file_create(const char *path, const char *classes, LoomError *error);

bool box_file_write(BoxFile *file, int64_t t, const LoomBox *boxes, size_t count, LoomError *error);

/* Notes that the window which ends at `t` was not looked at. A .npy cannot say so. */
bool box_file_write_dropped(BoxFile *file, int64_t t, LoomError *error);

/* Passes on what has been written, if another program may be waiting for it. */
bool box_file_pass_on(BoxFile *file, LoomError *error);

bool box_file_commit(BoxFile *file, LoomError *error);

/* NULL is harmless. */
void box_file_close(BoxFile *file);

#endif
