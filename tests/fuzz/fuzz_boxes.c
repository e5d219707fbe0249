/* Any bytes are a refusal, or finite boxes in time order. */
#include "data/boxes.h"
#include "formats/box_file.h"
#include "formats/npy.h"
#include "fuzz_folder.h"

static void check(BoxList *list)
{
    size_t boxes = 0;
    for (size_t i = 0; i < list->moment_count; boxes += list->moments[i++].count)
        if (list->moments[i].first != boxes || (i && list->moments[i].t <= list->moments[i - 1].t))
            abort();
    for (size_t i = 0; i < boxes; i++)
        if (!box_is_finite(&list->boxes[i]))
            abort();
    LoomError error;
    if (boxes != list->box_count || !loom_nms(list->boxes, &boxes, 0.45F, &error))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    bool npy = bytes && data[0] == (uint8_t)NPY_MAGIC[0];
    Path path = fill_file(npy ? "boxes.npy" : "boxes.jsonl", data, bytes);
    LoomError error;
    BoxList list;
    if (box_file_read(path.text, (ClassNames){(char[LOOM_CLASS_NAMES_BYTES]){"cat,dog"}, true},
                      &list, &error))
        check(&list);
    box_list_free(&list);
    return 0;
}
