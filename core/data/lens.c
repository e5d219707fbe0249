#include "data/lens.h"

#include <math.h>

enum {
    MOST_STEPS = 30 /* of Newton's method, which usually needs three or four */
};

/* In focal lengths: far below a thousandth of a pixel. */
#define CLOSE_ENOUGH 1e-8

/* A distorted point, and its derivatives by the undistorted one. */
typedef struct {
    Point at, by_x, by_y;
    double radial;
} Distorted;

static Distorted radial_tangential(const double *d, Point p)
{
    const double k1 = d[0], k2 = d[1], p1 = d[2], p2 = d[3], k3 = d[4], k4 = d[5], k5 = d[6];
    const double k6 = d[7], *prism = d + 8, x = p.x, y = p.y, r2 = x * x + y * y;
    double under = 1 / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)));
    double radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) * under;
    double slope =
        (k1 + r2 * (2 * k2 + r2 * 3 * k3) - radial * (k4 + r2 * (2 * k5 + r2 * 3 * k6))) * under;
    /* Twice the derivatives by r2, whose own are 2x and 2y. */
    double across = 2 * (x * slope + p2 + prism[0] + 2 * prism[1] * r2);
    double down = 2 * (y * slope + p1 + prism[2] + 2 * prism[3] * r2);
    double common = radial + 2 * (p1 * y + p2 * x);
    return (Distorted){.at = {x * common + r2 * (p2 + prism[0] + prism[1] * r2),
                              y * common + r2 * (p1 + prism[2] + prism[3] * r2)},
                       .by_x = {common + x * (across + 2 * p2), x * down + 2 * p2 * y},
                       .by_y = {y * across + 2 * p1 * x, common + y * (down + 2 * p1)},
                       .radial = radial};
}

/* Where the polynomial folds back on itself, a solution is no ray of the lens. */
static bool invert_radial_tangential(const double *d, Point wanted, Vector3 *ray)
{
    Point p = wanted;
    for (int step = 0; step < MOST_STEPS; step++) {
        Distorted got = radial_tangential(d, p);
        double dx = wanted.x - got.at.x, dy = wanted.y - got.at.y;
        double determinant = got.by_x.x * got.by_y.y - got.by_y.x * got.by_x.y;
        if (!(determinant > 0 && got.radial > 0))
            return false;
        if (fabs(dx) + fabs(dy) < CLOSE_ENOUGH) {
            *ray = (Vector3){p.x, p.y, 1};
            return true;
        }
        p.x += (got.by_y.y * dx - got.by_y.x * dy) / determinant;
        p.y += (got.by_x.x * dy - got.by_x.y * dx) / determinant;
    }
    return false;
}

/* The distance from the centre at which a ray lands that is `angle` off the axis. */
static double fisheye_radius(const double *k, double angle)
{
    double a2 = angle * angle;
    return angle * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3]))));
}

static bool invert_fisheye(const double *k, Point wanted, Vector3 *ray)
{
    double radius = sqrt(wanted.x * wanted.x + wanted.y * wanted.y), angle = fmin(radius, M_PI / 2);
    for (int step = 0; step < MOST_STEPS && angle >= 0 && angle < M_PI; step++) {
        double a2 = angle * angle, missing = radius - fisheye_radius(k, angle);
        double slope = 1 + a2 * (3 * k[0] + a2 * (5 * k[1] + a2 * (7 * k[2] + a2 * 9 * k[3])));
        if (!(slope > 0))
            return false;
        if (fabs(missing) < CLOSE_ENOUGH) {
            double scale = radius > 0 ? sin(angle) / radius : 0;
            *ray = (Vector3){wanted.x * scale, wanted.y * scale, cos(angle)};
            return true;
        }
        angle += missing / slope;
    }
    return false;
}

bool lens_project(const LoomLens *lens, Vector3 ray, Point *pixel)
{
    Point at;
    if (lens->model == LOOM_LENS_FISHEYE) {
        double off_axis = sqrt(ray.x * ray.x + ray.y * ray.y);
        double scale =
            off_axis > 0 ? fisheye_radius(lens->distortion, atan2(off_axis, ray.z)) / off_axis : 0;
        at = (Point){ray.x * scale, ray.y * scale};
    } else if (ray.z > 0) {
        at = radial_tangential(lens->distortion, (Point){ray.x / ray.z, ray.y / ray.z}).at;
    } else {
        return false;
    }
    *pixel = (Point){at.x * lens->fx + lens->cx, at.y * lens->fy + lens->cy};
    return true;
}

bool lens_unproject(const LoomLens *lens, Point pixel, Vector3 *ray)
{
    Point at = {(pixel.x - lens->cx) / lens->fx, (pixel.y - lens->cy) / lens->fy};
    return lens->model == LOOM_LENS_FISHEYE ? invert_fisheye(lens->distortion, at, ray)
                                            : invert_radial_tangential(lens->distortion, at, ray);
}

bool lens_undistort(const LoomLens *lens, const Matrix3 *projection, Point pixel, Point *ideal)
{
    Vector3 ray;
    if (!lens_unproject(lens, pixel, &ray))
        return false;
    ray = matrix_apply(projection, ray);
    *ideal = (Point){ray.x / ray.z, ray.y / ray.z};
    return ray.z > 0;
}
