#include "formats/calibration.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/calibration_entries.h"
#include "formats/calibration_file.h"

typedef struct {
    const CalibrationRequest *request;
    const cJSON *root;
    Cameras cameras;
} Calibration;

/* A camera's own entry, or else one that it shares with others. */
static const cJSON *shared_entry(const Calibration *self, Entries camera, const char *names)
{
    const cJSON *item = entry_find(camera, names);
    item = item ? item : entry_find(entries_of(camera.object), names);
    return item ? item : entry_find(entries_of(self->root), names);
}

static const char *shared_text(const Calibration *self, Entries camera, const char *names)
{
    return cJSON_GetStringValue(shared_entry(self, camera, names));
}

static bool is_one_of(const char *text, const char *const *texts)
{
    while (*texts && strcasecmp(text, *texts) != 0)
        texts++;
    return *texts;
}

/* Leaves it 0 if the file does not say. */
static bool read_model(const Calibration *self, Entries camera, LoomLensModel *model,
                       LoomError *error)
{
    static const char *const radtan[] = {
        "radtan", "plumb_bob", "rational_polynomial", "radial-tangential", "none", NULL};
    static const char *const fisheye[] = {"equidistant", "equi", "fisheye", NULL};
    const char *projection = shared_text(self, camera, "cameramodel");
    const char *name = shared_text(self, camera, "distortionmodel");
    /* Files of people's own name the lens under these too. */
    const char *other = shared_text(self, camera, "lensmodel|model|cameratype|type");
    if (projection && is_one_of(projection, fisheye)) {
        other = projection;
        projection = NULL;
    }
    if (!name && other && (is_one_of(other, radtan) || is_one_of(other, fisheye)))
        name = other;
    const char *flag = shared_text(self, camera, "fisheyemodel|usefisheyemodel|fisheye");
    if (projection && strcasecmp(projection, "pinhole") != 0)
        return loom_fail(error, "its camera model is %.64s, and only pinhole is read", projection);
    if (name && !is_one_of(name, radtan) && !is_one_of(name, fisheye))
        return loom_fail(error,
                         "its distortion model is %.64s; only radial-tangential and "
                         "equidistant are read",
                         name);
    bool is_fisheye = name ? is_one_of(name, fisheye)
                           : flag && is_one_of(flag, (const char *const[]){"1", "true", NULL});
    *model = is_fisheye ? LOOM_LENS_FISHEYE : name || flag ? LOOM_LENS_RADTAN : 0;
    return true;
}

static bool set_distortion(const Calibration *self, Numbers numbers, LoomLens *lens,
                           LoomError *error)
{
    int count = numbers.count;
    lens->model = self->request->model ? self->request->model : lens->model;
    if (!lens->model && count == 4)
        return loom_fail(error, "it does not say which model its four distortion coefficients "
                                "are of; give model=radtan or model=fisheye");
    lens->model = lens->model ? lens->model : LOOM_LENS_RADTAN;
    int most = lens->model == LOOM_LENS_FISHEYE ? 4 : (int)COUNT_OF(lens->distortion);
    while (count > most && numbers.at[count - 1] == 0)
        count--;
    if (count > most || (count < 4 && count != 0))
        return loom_fail(error, "its distortion must be %s",
                         most == 4 ? "four numbers, for a fisheye"
                                   : "4 to 12 numbers, with no tilt of the sensor");
    memcpy(lens->distortion, numbers.at, (size_t)count * sizeof *numbers.at);
    return true;
}

static bool set_intrinsics(const Calibration *self, Numbers numbers, LoomLens *lens,
                           LoomError *error)
{
    const double *at = numbers.at;
    if (numbers.count == 9 && at[3] == 0 && at[6] == 0 && at[7] == 0)
        numbers = (Numbers){4, {at[0], at[4], at[2], at[5]}};
    lens->size = self->request->size;
    lens->fx = at[0];
    lens->fy = at[1];
    lens->cx = at[2];
    lens->cy = at[3];
    return (numbers.count == 4 && lens->fx > 0 && lens->fy > 0) ||
           loom_fail(error, "its camera matrix must be [fx 0 cx; 0 fy cy; 0 0 1] or "
                            "[fx fy cx cy], with focal lengths above 0");
}

static bool check_size(const Calibration *self, Entries camera, LoomError *error)
{
    Numbers size = numbers_of(shared_entry(self, camera, "resolution|imagesize"));
    if (size.count != 2) {
        size.at[0] = numbers_of(shared_entry(self, camera, "imagewidth|width")).at[0];
        size.at[1] = numbers_of(shared_entry(self, camera, "imageheight|height")).at[0];
    }
    LoomSensor given = self->request->size;
    return size.at[0] == 0 || (size.at[0] == given.width && size.at[1] == given.height) ||
           loom_fail(error,
                     "it is for %gx%g pixels, and the events have %dx%d; if the recording does not "
                     "state its size, give sensor=WxH",
                     size.at[0], size.at[1], given.width, given.height);
}

static bool read_lens(const Calibration *self, int index, LoomLens *lens, LoomError *error)
{
    Entries camera = self->cameras.items[index];
    const cJSON *distortion =
        entry_find(camera, "distortioncoefficients|distortioncoeffs|"
                           "distcoeffs|distcoeff|distcoefs|distcoef|distortion|dist|d");
    *lens = (LoomLens){0};
    if (!distortion)
        return loom_fail(error, "its camera has no distortion coefficients, under a name such as "
                                "distortion_coefficients, distCoeffs or D");
    return read_model(self, camera, &lens->model, error) &&
           set_intrinsics(self, entry_numbers(camera, CAMERA_MATRIX_NAMES), lens, error) &&
           set_distortion(self, numbers_of(distortion), lens, error) &&
           check_size(self, camera, error);
}

/* The top left of a matrix whose rows have this many numbers. */
static Matrix3 matrix_in(const Numbers *numbers, size_t columns)
{
    Matrix3 matrix;
    for (size_t row = 0; row < 3; row++)
        memcpy(matrix.at[row], numbers->at + row * columns, sizeof matrix.at[row]);
    return matrix;
}

/* From the camera before it in the file. */
static bool read_pose(const Calibration *self, int index, Pose *pose, LoomError *error)
{
    Entries root = entries_of(self->root);
    Numbers both = entry_numbers(self->cameras.items[index], "tcncnm1");
    Numbers r = entry_numbers(root, "r|rotation|rotationmatrix");
    Numbers t = entry_numbers(root, "t|translation|translationvector");
    if (both.count == 16)
        *pose = (Pose){matrix_in(&both, 4), {both.at[3], both.at[7], both.at[11]}};
    else if (self->cameras.count == 2 && (r.count == 9 || r.count == 3) && t.count == 3)
        *pose = (Pose){r.count == 9 ? matrix_in(&r, 3)
                                    : rotation_of_vector((Vector3){r.at[0], r.at[1], r.at[2]}),
                       {t.at[0], t.at[1], t.at[2]}};
    else
        return loom_fail(error, "it has neither R and T nor T_cn_cnm1, to say where the cameras "
                                "are; if another file has them, give that as extrinsics=FILE");
    return matrix_is_rotation(pose->rotation) ||
           loom_fail(error, "the rotation between its cameras is not one");
}

static bool compute_rectification(const Calibration *self, int index, IdealCamera *ideal,
                                  LoomError *error)
{
    int other = index ^ 1;
    if (self->request->other && !camera_choose(&self->cameras, self->request->other, &other, error))
        return false;
    if (other >= self->cameras.count || other == index)
        return loom_fail(error, "rectifying needs a second camera, or this one's matrices R and P");
    int first = MIN(index, other), second = MAX(index, other);
    Pose pose = {.rotation = MATRIX_IDENTITY};
    for (int next = first + 1; next <= second; next++) {
        Pose step = {0};
        if (!read_pose(self, next, &step, error))
            return false;
        Vector3 moved = matrix_apply(&step.rotation, pose.translation), t = step.translation;
        pose = (Pose){matrix_product(step.rotation, pose.rotation),
                      {moved.x + t.x, moved.y + t.y, moved.z + t.z}};
    }
    LoomLens lenses[2];
    IdealCamera ideals[2];
    if (!read_lens(self, first, &lenses[0], error) || !read_lens(self, second, &lenses[1], error) ||
        !rectify_pair(lenses, pose, ideals, error))
        return false;
    *ideal = ideals[index == second];
    return true;
}

static bool read_rectification(const Calibration *self, int index, IdealCamera *ideal,
                               LoomError *error)
{
    Entries camera = self->cameras.items[index];
    Numbers r = entry_numbers(camera, "rectificationmatrix|r");
    Numbers p = entry_numbers(camera, "projectionmatrix|p");
    if (self->request->other || r.count != 9 || p.count != 12)
        return compute_rectification(self, index, ideal, error);
    *ideal = (IdealCamera){matrix_in(&r, 3), matrix_in(&p, 4),
                           .baseline = hypot(p.at[3] / p.at[0], p.at[7] / p.at[5])};
    return (matrix_is_rotation(ideal->rotation) && p.at[0] > 0 && p.at[5] > 0 && p.at[10] > 0) ||
           loom_fail(error, "its R is no rotation, or its P no projection");
}

static bool read_line(const Calibration *self, Numbers line, LoomLens *lens, LoomError *error)
{
    Numbers distortion = {.count = line.count - 4};
    memcpy(distortion.at, line.at + 4, (size_t)distortion.count * sizeof *line.at);
    line.count = 4;
    *lens = (LoomLens){0};
    if (self->request->rectifies)
        return loom_fail(error, "it has one camera, and so no rectification");
    return set_intrinsics(self, line, lens, error) && set_distortion(self, distortion, lens, error);
}

static bool read_camera(const CalibrationRequest *request, const cJSON *root, LoomLens *lens,
                        IdealCamera *ideal, LoomError *error)
{
    const Calibration self = {request, root, cameras_of(root)};
    Numbers line = numbers_of(cJSON_IsString(root) ? root : NULL);
    int index = 0;
    if (line.count == 8 || line.count == 9
            ? !read_line(&self, line, lens, error)
            : !camera_choose(&self.cameras, request->camera, &index, error) ||
                  !read_lens(&self, index, lens, error))
        return false;
    *ideal = ideal_camera_of(lens);
    return !request->rectifies || read_rectification(&self, index, ideal, error);
}

static bool add_entries(cJSON *root, const char *path, LoomError *error)
{
    cJSON *more = calibration_file_read(path, &(const char *){NULL}, error);
    /* An entry keeps its name as it moves. */
    while (cJSON_IsObject(more) && cJSON_IsObject(root) && more->child)
        cJSON_AddItemToArray(root, cJSON_DetachItemViaPointer(more, more->child));
    cJSON_Delete(more);
    return more;
}

bool calibration_read(const CalibrationRequest *request, LoomLens *lens, IdealCamera *ideal,
                      LoomError *error)
{
    CalibrationRequest rest = *request;
    cJSON *root = calibration_file_read(request->path, &rest.camera, error);
    bool read = root && (!request->extrinsics || add_entries(root, request->extrinsics, error)) &&
                (read_camera(&rest, root, lens, ideal, error) ||
                 loom_fail_in(error, "%.300s", request->path));
    cJSON_Delete(root);
    return read;
}
