/* Archives, .npz and MATLAB files. */
#include "fuzz_recording.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (!memmem(data, bytes, "\x89HDF", strlen("\x89HDF")))
        fuzz_recording(data, bytes, (RecordingOptions){0});
    return 0;
}
