/* Tables in text. The length chooses the options, so that each seed is a plain file. */
#include "formats/bytes.h"
#include "fuzz_recording.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    RecordingOptions options = {.time_unit = bytes % 2 ? (int)(bytes % 5) : TIME_UNIT_AUTO,
                                .columns = bytes % 3 ? NULL : "txyp"};
    if (bytes_are_text((Bytes){data, bytes}))
        fuzz_recording(data, bytes, options);
    return 0;
}
