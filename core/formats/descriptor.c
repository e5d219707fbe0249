#include "formats/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"

bool descriptor_read(int descriptor, int64_t offset, void *bytes, size_t count, LoomError *error)
{
    for (size_t done = 0; done < count;) {
        ssize_t got = pread(descriptor, (char *)bytes + done, count - done, offset + (off_t)done);
        if (got == 0)
            return loom_fail(error, "the file is cut short");
        if (got < 0 && errno != EINTR)
            return fail_errno(error, "cannot read it");
        done += (size_t)MAX(got, 0);
    }
    return true;
}

bool descriptor_write(int descriptor, int64_t offset, const void *bytes, size_t count,
                      LoomError *error)
{
    for (size_t done = 0; done < count;) {
        ssize_t put =
            pwrite(descriptor, (const char *)bytes + done, count - done, offset + (off_t)done);
        if (put < 0 && errno != EINTR)
            return fail_errno(error, "cannot write it");
        done += (size_t)MAX(put, 0);
    }
    return true;
}

int temporary_file(char *path, LoomError *error)
{
    const char *folder = getenv("TMPDIR");
    snprintf(path, PATH_MAX, "%s/evloom-XXXXXX", folder ? folder : P_tmpdir);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        fail_errno(error, "cannot make the temporary file %.800s", path);
    return descriptor;
}
