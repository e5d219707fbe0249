/* Digests of the files and folders that runs read. */
#ifndef DATASETS_DIGEST_H
#define DATASETS_DIGEST_H

#include <evloom/node.h>

/* Marks a sweep's folder, which is no part of any data that it lies in. */
#define SWEEP_MARK ".sweep"

typedef struct {
    char text[33];
} Digest;

typedef enum {
    DIGEST_STAMPS,  /* sizes and times */
    DIGEST_SAMPLES, /* every byte of a file up to 64 MiB, or 1 MiB within a folder; else samples */
    DIGEST_CONTENTS,
} DigestDepth;

Digest digest_of_text(const char *text);

/* Of one file's bytes alone. */
bool digest_of_file(const char *path, Digest *digest, LoomError *error);

/*
 * Of what is at a path: all of a folder; a file with the labels, weights or names that are read
 * from beside it; a script with the modules and files beside it that it names.
 */
bool digest_of_input(const char *path, DigestDepth depth, Digest *digest, LoomError *error);

#endif
