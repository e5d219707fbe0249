#include "data/rectification.h"

#include <math.h>

static Matrix3 camera_matrix(double fx, double fy, Point centre)
{
    return (Matrix3){{{fx, 0, centre.x}, {0, fy, centre.y}, {0, 0, 1}}};
}

IdealCamera ideal_camera_of(const LoomLens *lens)
{
    return (IdealCamera){.rotation = MATRIX_IDENTITY,
                         .camera = camera_matrix(lens->fx, lens->fy, (Point){lens->cx, lens->cy})};
}

/* Bouguet's method: each camera turns half-way to the other, and then both along the baseline. */
static bool turn_cameras(Pose pose, IdealCamera ideals[2])
{
    Matrix3 half = rotation_of_vector(vector_scaled(vector_of_rotation(pose.rotation), -0.5));
    Vector3 line = matrix_apply(&half, pose.translation);
    bool level = fabs(line.x) > fabs(line.y);
    double along = level ? line.x : line.y;
    Vector3 axis = level ? (Vector3){0, line.z, -line.y} : (Vector3){-line.z, 0, line.x};
    double across = vector_length(axis), angle = copysign(atan2(across, fabs(along)), along);
    Matrix3 both = rotation_of_vector(vector_scaled(axis, across > 0 ? angle / across : 0));
    ideals[0].rotation = matrix_product(both, matrix_inverse(half));
    ideals[1].rotation = matrix_product(both, half);
    return level;
}

/* Undistorts four pixels in place, to a focal length of 1, and finds their mean. */
static bool undistort_four(const LoomLens *lens, const IdealCamera *ideal, Point points[4],
                           Point *mean)
{
    *mean = (Point){0};
    for (int i = 0; i < 4; i++) {
        if (!lens_undistort(lens, &ideal->rotation, points[i], &points[i]))
            return false;
        *mean = (Point){mean->x + points[i].x / 4, mean->y + points[i].y / 4};
    }
    return true;
}

/* Puts the mean of the corners in the middle. Where the model has none, points further in serve. */
static bool centre_corners(const LoomLens *lens, const IdealCamera *ideal, double focal,
                           Point *centre)
{
    Point middle = {(lens->size.width - 1) / 2.0, (lens->size.height - 1) / 2.0}, mean;
    for (int tenths = 10; tenths >= 0; tenths--) {
        Point corners[4];
        for (int i = 0; i < 4; i++)
            corners[i] = (Point){middle.x * (1 + (i & 1 ? tenths : -tenths) / 10.0),
                                 middle.y * (1 + (i & 2 ? tenths : -tenths) / 10.0)};
        if (undistort_four(lens, ideal, corners, &mean)) {
            *centre = (Point){middle.x - focal * mean.x, middle.y - focal * mean.y};
            return true;
        }
    }
    return false;
}

/* The shortest focal length at which the middles of all four edges reach the picture's. */
static bool fit_edges(const LoomLens *lens, const IdealCamera *ideal, double *focal, Point *centre)
{
    Point half = {lens->size.width / 2.0, lens->size.height / 2.0}, mean;
    Point edges[4] = {{0, half.y}, {2 * half.x, half.y}, {half.x, 0}, {half.x, 2 * half.y}};
    if (!undistort_four(lens, ideal, edges, &mean))
        return false;
    double aspect = lens->fx / lens->fy;
    double fx = fmax(half.x / fmin(mean.x - edges[0].x, edges[1].x - mean.x),
                     half.y / fmin(mean.y - edges[2].y, edges[3].y - mean.y));
    *focal = fx / aspect;
    *centre = (Point){half.x - mean.x * fx, half.y - mean.y * fx};
    return fx > 0;
}

bool rectify_pair(const LoomLens lenses[2], Pose first_to_second, IdealCamera ideals[2],
                  LoomError *error)
{
    double baseline = vector_length(first_to_second.translation);
    if (baseline == 0)
        return loom_fail(error, "the two cameras are in one place");
    bool level = turn_cameras(first_to_second, ideals);
    double focals[2],
        focal = (level ? lenses[0].fy + lenses[1].fy : lenses[0].fx + lenses[1].fx) / 2;
    Point centres[2];
    if (lenses[0].model == LOOM_LENS_FISHEYE && lenses[1].model == LOOM_LENS_FISHEYE &&
        fit_edges(&lenses[0], &ideals[0], &focals[0], &centres[0]) &&
        fit_edges(&lenses[1], &ideals[1], &focals[1], &centres[1]))
        focal = fmin(focals[0], focals[1]);
    else if (!centre_corners(&lenses[0], &ideals[0], focal, &centres[0]) ||
             !centre_corners(&lenses[1], &ideals[1], focal, &centres[1]))
        return loom_fail(error, "the two cameras do not look the same way");
    Point centre = {(centres[0].x + centres[1].x) / 2, (centres[0].y + centres[1].y) / 2};
    ideals[0].camera = ideals[1].camera = camera_matrix(focal, focal, centre);
    ideals[0].baseline = ideals[1].baseline = baseline;
    return true;
}
