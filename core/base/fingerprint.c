#include "base/fingerprint.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"

enum {
    STRETCHES = 64,
    STRETCH_BYTES = 1 << 14,
};

uint64_t fingerprint_bytes(uint64_t fingerprint, const void *bytes, size_t count)
{
    for (size_t at = 0; at < count; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, MIN(sizeof word, count - at));
        fingerprint = loom_random(fingerprint, word);
    }
    return loom_random(fingerprint, count);
}

static bool read_stretches(int descriptor, int64_t size, uint64_t *fingerprint)
{
    *fingerprint = (uint64_t)size;
    int64_t last = MAX(size, (int64_t)STRETCHES * STRETCH_BYTES) - STRETCH_BYTES;
    for (int64_t i = 0, at = 0; i < STRETCHES && at < size; at = ++i * last / (STRETCHES - 1)) {
        char stretch[STRETCH_BYTES];
        ssize_t got = pread(descriptor, stretch, sizeof stretch, at);
        if (got < 0)
            return false;
        *fingerprint = fingerprint_bytes(*fingerprint, stretch, (size_t)got);
    }
    return true;
}

bool fingerprint_file(const char *path, uint64_t *fingerprint, LoomError *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return loom_fail(error, "%s is not a regular file", path);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool read = (descriptor >= 0 && read_stretches(descriptor, status.st_size, fingerprint)) ||
                fail_errno(error, "cannot read %s", path);
    if (descriptor >= 0)
        close(descriptor);
    return read;
}

FingerprintText fingerprint_text(uint64_t fingerprint)
{
    FingerprintText text;
    snprintf(text.text, sizeof text.text, "%016" PRIx64, fingerprint);
    return text;
}
