/* Quick hashes that tell whether data is the same as before. Weights store them, so they stay. */
#ifndef BASE_FINGERPRINT_H
#define BASE_FINGERPRINT_H

#include <evloom/node.h>

/* Continues `fingerprint`, which begins as any number. */
uint64_t fingerprint_bytes(uint64_t fingerprint, const void *bytes, size_t count);

/* Of a regular file's size and bytes; past 1 MiB, of 64 stretches spread from end to end. */
bool fingerprint_file(const char *path, uint64_t *fingerprint, LoomError *error);

typedef struct {
    char text[17];
} FingerprintText;

FingerprintText fingerprint_text(uint64_t fingerprint);

#endif
