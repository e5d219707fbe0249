/* ROS bags of every container, with all their topics. */
#include "fuzz_recording.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (!memmem(data, bytes, "\x89HDF", strlen("\x89HDF")))
        fuzz_recording(
            data, bytes,
            (RecordingOptions){.frames = true, .imu = true, .triggers = true, .calibration = true});
    return 0;
}
