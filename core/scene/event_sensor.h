/* Events from frames, after ESIM and v2e: log brightness runs linearly from frame to frame. */
#ifndef SCENE_EVENT_SENSOR_H
#define SCENE_EVENT_SENSOR_H

#include <evloom/node.h>

enum {
    SENSOR_MAX_EVENTS = 1 << 26, /* between two frames */
};

typedef struct {
    double threshold, sigma, leak_hz, shot_hz;
    int64_t refractory_us;
    /* Zeroed, these have no effect. */
    double off_excess; /* the fraction by which OFF thresholds exceed ON ones */
    double shot_bias;  /* the fraction of the shots that are ON, less a half */
    double hysteresis; /* changes of given levels that stay within this are not noticed */
    bool running;      /* at the first frame, pixels are already on their way to an event */
} SensorModel;

/* Rows of an option table, for a state whose SensorModel is `field`. */
#define SENSOR_OPTIONS(State, field, ...)                                                          \
    LOOM_NUMBER(State, field.threshold, "threshold", "0.2",                                        \
                "the change of log brightness that fires an event", .min = 0.01, .max = 10,        \
                __VA_ARGS__),                                                                      \
        LOOM_NUMBER(State, field.sigma, "sigma", "0",                                              \
                    "the deviation of the pixels' thresholds; 0.03 is plausible", .max = 1,        \
                    __VA_ARGS__),                                                                  \
        LOOM_NUMBER(State, field.leak_hz, "leak_hz", "0",                                          \
                    "ON events a second from a still pixel; 0.1 is plausible", .max = 1000,        \
                    __VA_ARGS__),                                                                  \
        LOOM_NUMBER(State, field.shot_hz, "shot_hz", "0",                                          \
                    "random events a second from each pixel; 1 is plausible", .max = 1000,         \
                    __VA_ARGS__),                                                                  \
        LOOM_DURATION(State, field.refractory_us, "refractory", "0us",                             \
                      "how long a pixel is mute after an event; 500us is plausible", .max = 1e6,   \
                      __VA_ARGS__)

typedef struct EventSensor EventSensor;

/* For frames of 1 channel or 3. The noise depends on `key`. */
EventSensor *event_sensor_new(SensorModel model, LoomSensor size, int channels, uint64_t key,
                              LoomError *error);

/*
 * Shows it the frame of time `t`, and counts the events from the frame before until just before
 * `t`. Those of `t` itself come with the next frame, or with NULL, which ends the video.
 */
bool event_sensor_see(EventSensor *self, const uint8_t *pixels, int64_t t, size_t *count,
                      LoomError *error);

/* The same for a frame of more than 8 bits, as its luma from 0 to 1. */
bool event_sensor_see_luma(EventSensor *self, const float *luma, int64_t t, size_t *count,
                           LoomError *error);

/* The same for a frame that is given as log brightness. */
bool event_sensor_see_levels(EventSensor *self, const float *levels, int64_t t, size_t *count,
                             LoomError *error);

/*
 * Becomes another sensor that has seen nothing yet, at far less cost than a new one. It must have
 * been made with a sigma.
 */
void event_sensor_restart(EventSensor *self, SensorModel model, uint64_t key);

/* Fills the columns with the events just counted, in order of t, y and x. */
void event_sensor_take(const EventSensor *self, LoomEvents events);

/* NULL is harmless. */
void event_sensor_free(EventSensor *self);

#endif
