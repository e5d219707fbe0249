/* The binary formats but HDF5, and ECF's chunks, which are reached much faster without it. */
#include <string.h>

#include "formats/ecf.h"
#include "fuzz_recording.h"

static void fuzz_ecf(Bytes chunk)
{
    static int64_t t[ECF_ROOM];
    static uint16_t x[ECF_ROOM], y[ECF_ROOM];
    static uint8_t p[ECF_ROOM];
    LoomError error;
    ecf_decode(chunk, &(LoomEvents){0, t, x, y, p}, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    Bytes rest = {data, bytes};
    if (bytes_are(bytes_take(&rest, strlen("ECF")), "ECF"))
        fuzz_ecf(rest);
    else if (!memmem(data, bytes, "\x89HDF", strlen("\x89HDF")))
        fuzz_recording(data, bytes,
                       (RecordingOptions){.frames = true, .imu = true, .triggers = true});
    return 0;
}
