#include "formats/calibration_file.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/extension.h"
#include "base/numbers.h"
#include "formats/calibration_entries.h"
#include "formats/document.h"
#include "formats/npy.h"
#include "formats/npy_file.h"
#include "formats/recording.h"

static void add_list(cJSON *object, const char *name, const double *values, int count)
{
    char text[ENTRY_MAX_NUMBERS * 32] = "";
    for (int i = 0; i < count; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%.17g ", values[i]);
    cJSON_AddStringToObject(object, name, text);
}

static cJSON *read_bag(const char *path, const char *camera, LoomError *error)
{
    RecordingOptions options = {.calibration = true, .size_optional = true};
    *(camera && strstr(camera, "camera_info") ? &options.topics : &options.stream) = camera;
    Recording *bag = recording_open(path, &options, error);
    if (!bag)
        return NULL;
    const RecordingFacts *facts = recording_facts(bag);
    const LoomCameraInfo *info = &facts->calibration;
    cJSON *root = NULL;
    if (facts->stream_count > 1 && !camera)
        loom_fail(error, "%.800s has several cameras; choose one with camera=", path);
    else if (!info->size.width || !(root = cJSON_CreateObject()))
        loom_fail(error,
                  "%.800s has no camera info with a calibration beside its events; "
                  "camera=/NAME/camera_info takes another topic",
                  path);
    add_list(root, "resolution", (double[]){info->size.width, info->size.height}, 2);
    add_list(root, "k", info->k, COUNT_OF(info->k));
    add_list(root, "d", info->distortion, info->distortion_count);
    add_list(root, "r", info->r, COUNT_OF(info->r));
    add_list(root, "p", info->p, COUNT_OF(info->p));
    cJSON_AddStringToObject(root, "distortion_model", *info->model ? info->model : "none");
    recording_close(bag);
    return root;
}

/* Arrays that are not a few numbers, such as the corners that were found, are passed over. */
static void add_array(void *root, const char *name, Bytes npy)
{
    NpyHeader header;
    if (!npy_parse_header(npy.at, npy.count, &header, &(LoomError){0}) || header.structured ||
        header.items > ENTRY_MAX_NUMBERS ||
        header.header_bytes + (size_t)header.items * header.item_bytes > npy.count)
        return;
    double values[ENTRY_MAX_NUMBERS];
    int64_t rows = header.fortran_order && header.rank == 2 ? header.shape[0] : 1;
    for (int64_t i = 0; i < header.items; i++)
        values[i % rows * (header.items / rows) + i / rows] = stored_number(
            npy.at + header.header_bytes + (size_t)i * header.item_bytes, header.fields[0].type);
    add_list(root, name, values, (int)header.items);
}

static cJSON *read_npz(const char *path, LoomError *error)
{
    cJSON *root = cJSON_CreateObject();
    if (root ? npz_visit_small(path, add_array, root, error) : loom_fail(error, "out of memory"))
        return root;
    cJSON_Delete(root);
    return NULL;
}

/* Its name may go on, as in drive_0.mcap.zstd or drive.bag.active. */
static bool is_bag(const char *path)
{
    struct stat status;
    return fnmatch("*.@(bag|mcap|db3)?(.@(zstd|zst|gz|bz2|zip|active))", path,
                   FNM_EXTMATCH | FNM_CASEFOLD) == 0 ||
           (!stat(path, &status) && S_ISDIR(status.st_mode));
}

cJSON *calibration_file_read(const char *path, const char **camera, LoomError *error)
{
    if (is_bag(path)) {
        const char *chosen = *camera;
        *camera = NULL;
        return read_bag(path, chosen, error);
    }
    if (has_extension(path, ".npz"))
        return read_npz(path, error);
    if (!has_extension(path, ".npy|.mat|.pkl|.gz|.h5|.hdf5|.aedat4|.raw"))
        return document_read(path, error);
    loom_fail(error,
              "%.800s: a calibration must be YAML, XML, JSON, a .npz or a bag; save K and D with "
              "cv2.FileStorage or numpy.savez",
              path);
    return NULL;
}
