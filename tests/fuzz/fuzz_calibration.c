/* Any bytes are a refusal, or a lens that takes a ray back to its pixel. */
#include <math.h>

#include "formats/calibration.h"
#include "fuzz_folder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    Path path = fill_file(bytes && *data == 'P' ? "lens.npz" : "lens.yml", data, bytes);
    CalibrationRequest request = {.path = path.text,
                                  .extrinsics = bytes & 4 ? path.text : NULL,
                                  .camera = bytes & 1 ? "1" : "0",
                                  .size = {64, 48},
                                  .rectifies = bytes & 2};
    LoomLens lens;
    IdealCamera ideal;
    Vector3 ray;
    Point back;
    if (calibration_read(&request, &lens, &ideal, &(LoomError){0}) &&
        lens_unproject(&lens, (Point){5, 7}, &ray) && lens_project(&lens, ray, &back) &&
        lens.model == LOOM_LENS_RADTAN && fabs(back.x - 5) > 1e-6 * (1 + lens.fx + fabs(lens.cx)))
        abort();
    return 0;
}
