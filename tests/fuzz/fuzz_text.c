/* Tables in text. The length chooses the options, so that each seed is a plain file. */
#include "formats/bytes.h"
#include "fuzz_recording.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const char *const units[] = {"s", "ms", "us", "ns", "100us"};
    RecordingOptions options = {.time_unit = bytes % 2 ? units[bytes % 5] : NULL,
                                .columns = bytes % 3 ? NULL : "txyp"};
    if (bytes_are_text((Bytes){data, bytes}))
        fuzz_recording(data, bytes, options);
    return 0;
}
