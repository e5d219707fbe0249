/* Events from frames, against a plain loop and the statistics of the noise. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "scene/event_sensor.h"
#include "support/suite.h"

enum {
    WIDTH = 71,
    HEIGHT = 11,
    PIXELS = WIDTH * HEIGHT,
    FRAMES = 6,
    ROOM = 1 << 16,
};

typedef struct {
    uint8_t frames[FRAMES][PIXELS * 3];
    int64_t t[ROOM];
    uint16_t x[ROOM], y[ROOM];
    uint8_t p[ROOM];
    size_t count;
} Film;

static Film *new_film(void)
{
    Film *film = calloc(1, sizeof *film);
    REQUIRE(film);
    return film;
}

static void watch(Film *film, SensorModel model, int channels, int frames, int64_t gap)
{
    LoomError error;
    EventSensor *sensor = event_sensor_new(model, (LoomSensor){WIDTH, HEIGHT}, channels, 7, &error);
    MUST(sensor);
    film->count = 0;
    for (int i = 0; i <= frames; i++) {
        size_t count, at = film->count;
        MUST(
            event_sensor_see(sensor, i < frames ? film->frames[i] : NULL, i * gap, &count, &error));
        REQUIRE((film->count += count) <= ROOM);
        event_sensor_take(
            sensor, (LoomEvents){count, film->t + at, film->x + at, film->y + at, film->p + at});
    }
    event_sensor_free(sensor);
    for (size_t i = 1; i < film->count; i++)
        REQUIRE(film->t[i] * PIXELS + film->y[i] * WIDTH + film->x[i] >=
                film->t[i - 1] * PIXELS + film->y[i - 1] * WIDTH + film->x[i - 1]);
}

TEST(a_worked_example)
{
    static const int64_t times[] = {288, 577, 865, 1573, 1965};
    Film *film = new_film();
    film->frames[0][0] = 50;
    film->frames[1][0] = 100;
    film->frames[2][0] = 60;
    watch(film, (SensorModel){.threshold = 0.2}, 1, 3, 1000);
    REQUIRE(film->count == 5);
    for (int i = 0; i < 5; i++)
        CU_ASSERT(film->t[i] == times[i] && film->p[i] == (i < 3));
    /* The muted crossings still move the reference. */
    watch(film, (SensorModel){.threshold = 0.2, .refractory_us = 500}, 1, 3, 1000);
    CU_ASSERT(film->count == 3 && film->t[1] == 865 && film->t[2] == 1573);
    free(film);
}

static double level_of(const uint8_t *pixel)
{
    double luma = (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2]) / 1000.0;
    return luma < 20 ? luma * log(20) / 20 : log(luma);
}

static void expect_pixel(const Film *film, size_t pixel, int64_t gap, size_t *count)
{
    double reference = level_of(film->frames[0] + 3 * pixel);
    size_t next = 0;
    for (int frame = 1; frame < FRAMES; frame++) {
        double before = level_of(film->frames[frame - 1] + 3 * pixel);
        double after = level_of(film->frames[frame] + 3 * pixel);
        for (; fabs(after - reference) >= 0.3; next++, ++*count) {
            reference += after > before ? 0.3 : -0.3;
            while (next < film->count && (size_t)film->y[next] * WIDTH + film->x[next] != pixel)
                next++;
            double late = floor((reference - before) / (after - before) * (double)gap);
            REQUIRE(next < film->count && film->t[next] == (frame - 1) * gap + (int64_t)late);
            REQUIRE(film->p[next] == (after > before));
        }
    }
}

TEST(random_frames_match_a_plain_loop)
{
    Film *film = new_film();
    for (size_t frame = 0; frame < FRAMES; frame++)
        for (size_t i = 0; i < sizeof *film->frames; i++)
            film->frames[frame][i] = (uint8_t)loom_random(frame, i) >> i / 3 % 4;
    for (int64_t gap = 200; gap < 10000000; gap *= 200) {
        watch(film, (SensorModel){.threshold = 0.3}, 3, FRAMES, gap);
        size_t count = 0;
        for (size_t pixel = 0; pixel < PIXELS; pixel++)
            expect_pixel(film, pixel, gap, &count);
        CU_ASSERT(count == film->count && count > PIXELS);
    }
    free(film);
}

TEST(an_event_on_a_frame_s_time_keeps_its_order)
{
    /* The second pixel's last crossing falls on the middle frame, and the first fires right after.
     */
    Film *film = new_film();
    film->frames[1][1] = film->frames[2][1] = 8;
    film->frames[2][0] = 255;
    watch(film, (SensorModel){.threshold = 8 * log(20) / 20}, 1, 3, 2);
    CU_ASSERT(film->count == 5 && film->t[0] == 2 && film->x[0] == 0);
    CU_ASSERT(film->t[2] == 2 && film->x[2] == 1);
    free(film);
}

static double share_on(const Film *film)
{
    size_t on = 0;
    for (size_t i = 0; i < film->count; i++)
        on += film->p[i];
    return (double)on / (double)film->count;
}

TEST(a_still_scene_leaks_and_shoots_at_the_given_rates)
{
    Film *film = new_film();
    watch(film, (SensorModel){.threshold = 0.2, .sigma = 0.03, .leak_hz = 2.1}, 1, FRAMES, 1000000);
    CU_ASSERT(film->count == 10 * (size_t)PIXELS && share_on(film) == 1);
    watch(film, (SensorModel){.threshold = 0.2, .shot_hz = 8}, 1, FRAMES, 1000000);
    CU_ASSERT_DOUBLE_EQUAL((double)film->count, 40.0 * PIXELS, 4 * sqrt(40.0 * PIXELS));
    CU_ASSERT_DOUBLE_EQUAL(share_on(film), 0.5, 0.015);
    CU_ASSERT_DOUBLE_EQUAL((double)film->t[film->count >> 2], 1.25e6, 5e4);
    free(film);
}

TEST(thresholds_spread_by_sigma)
{
    Film *film = new_film();
    for (size_t i = 0; i < PIXELS; i++) {
        film->frames[0][i] = 100;
        film->frames[1][i] = 150;
    }
    watch(film, (SensorModel){.threshold = 0.2, .sigma = 0.03, .refractory_us = 1000000}, 1, 2,
          1000000);
    REQUIRE(film->count == PIXELS);
    double squares = 0;
    for (size_t i = 0; i < PIXELS; i++)
        squares += pow((double)film->t[i] * 1e-6 * log(1.5) - 0.2, 2);
    CU_ASSERT_DOUBLE_EQUAL(sqrt(squares / PIXELS), 0.03, 0.003);
    free(film);
}

/* The mean of ON less OFF events, where every pixel's level changes by `change`. */
static double events_of_a_step(EventSensor *sensor, SensorModel model, uint64_t key, float change)
{
    LoomError error;
    static float levels[PIXELS];
    Film *film = new_film();
    event_sensor_restart(sensor, model, key);
    for (int frame = 0; frame < 2; frame++) {
        for (int i = 0; i < PIXELS; i++)
            levels[i] = 3 + change * (float)frame;
        MUST(event_sensor_see_levels(sensor, levels, frame * 1000, &film->count, &error));
    }
    event_sensor_take(sensor, (LoomEvents){film->count, film->t, film->x, film->y, film->p});
    double sum = 0;
    for (size_t i = 0; i < film->count; i++)
        sum += film->p[i] ? 1 : -1;
    free(film);
    return sum / PIXELS;
}

TEST(a_restarted_sensor_follows_its_new_model)
{
    LoomError error;
    EventSensor *sensor =
        event_sensor_new((SensorModel){.sigma = 1}, (LoomSensor){WIDTH, HEIGHT}, 1, 7, &error);
    MUST(sensor);
    SensorModel model = {.threshold = 0.2, .sigma = 1e-4};
    REQUIRE(events_of_a_step(sensor, model, 1, 1.1F) == 5);
    model.off_excess = 1;
    REQUIRE(events_of_a_step(sensor, model, 1, -1.1F) == -2);
    model.hysteresis = 0.4;
    REQUIRE(events_of_a_step(sensor, model, 1, 1.1F) == 3);
    REQUIRE(events_of_a_step(sensor, model, 1, 0.39F) == 0);
    /* A running pixel is anywhere between its two thresholds. */
    model = (SensorModel){.threshold = 0.2, .sigma = 1e-4, .running = true};
    double fired = events_of_a_step(sensor, model, 1, 0.1F);
    REQUIRE(fabs(fired - 0.25) < 0.05 && events_of_a_step(sensor, model, 2, 0.1F) != fired);
    REQUIRE(events_of_a_step(sensor, model, 1, 0.1F) == fired);
    model = (SensorModel){.threshold = 0.2, .sigma = 1e-4, .shot_hz = 10000, .shot_bias = 0.25};
    REQUIRE(fabs(events_of_a_step(sensor, model, 1, 0) - 5) < 0.4);
    event_sensor_free(sensor);
}
