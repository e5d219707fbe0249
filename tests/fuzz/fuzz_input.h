/* A fuzzer's input as a file, for parsers that take a path. */
#ifndef FUZZ_INPUT_H
#define FUZZ_INPUT_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* Close the descriptor to remove it. */
typedef struct {
    int descriptor;
    char path[32];
} InputFile;

static inline InputFile input_file(const uint8_t *data, size_t bytes)
{
    InputFile file = {.descriptor = memfd_create("input", MFD_CLOEXEC)};
    if (file.descriptor < 0 || write(file.descriptor, data, bytes) != (ssize_t)bytes)
        abort();
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.descriptor);
    return file;
}

#endif
