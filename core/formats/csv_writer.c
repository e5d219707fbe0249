/* Writes events as lines of "t,x,y,p". */
#include "formats/encoder.h"
#include "formats/stored_number.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    GROUP = 10000
};

typedef struct {
    char digits[GROUP][4];   /* with leading zeros */
    char numerals[GROUP][8]; /* without them and with a comma; the last byte is the length */
    int64_t group_start;     /* times from here on begin with `prefix`, up to their last 4 digits */
    char prefix[16];
    size_t prefix_length; /* 0 while there is none */
} Csv;

static bool begin(Encoder *encoder, LoomError *error)
{
    Csv *self = encoder->state;
    for (int number = 0; number < GROUP; number++) {
        for (int place = 3, rest = number; place >= 0; place--, rest /= 10)
            self->digits[number][place] = (char)('0' + rest % 10);
        int length = 1 + (number >= 10) + (number >= 100) + (number >= 1000);
        memcpy(self->numerals[number], self->digits[number] + 4 - length, (size_t)length);
        self->numerals[number][length] = ',';
        self->numerals[number][7] = (char)(length + 1);
    }
    LoomSensor sensor = encoder_known_sensor(encoder);
    return encoder->options.sized_titles && sensor.width
               ? output_file_printf(encoder->file, error, "t,x@%d,y@%d,on\n", sensor.width,
                                    sensor.height)
               : output_file_printf(encoder->file, error, "t,x,y,p\n");
}

static inline uint8_t *put_small(const Csv *self, uint8_t *to, unsigned number)
{
    memcpy(to, self->numerals[number], sizeof *self->numerals);
    return to + self->numerals[number][7];
}

/* Writes a time the slow way, and keeps its first digits for its neighbours. */
static uint8_t *put_new_time(Csv *self, uint8_t *to, int64_t t)
{
    if (t >= 0 && t < GROUP)
        return put_small(self, to, (unsigned)t);
    size_t length = (size_t)snprintf((char *)to, ENCODER_EVENT_BYTES, "%" PRId64 ",", t);
    self->group_start = t - t % GROUP;
    self->prefix_length = t > 0 ? length - sizeof *self->digits - 1 : 0;
    memcpy(self->prefix, to, sizeof self->prefix);
    return to + length;
}

static bool write_csv(Encoder *encoder, const LoomEvents *piece, LoomError *error)
{
    Csv *self = encoder->state;
    const LoomEvents events = *piece;
    uint8_t *to = encoder->bytes;
    for (size_t i = 0; i < events.count; i++) {
        uint64_t rest = (uint64_t)events.t[i] - (uint64_t)self->group_start;
        size_t length = self->prefix_length;
        if (rest < GROUP && length) {
            memcpy(to, self->prefix, sizeof self->prefix);
            to = put_u32(to + length, get_u32(self->digits[rest]));
            *to++ = ',';
        } else {
            to = put_new_time(self, to, events.t[i]);
        }
        to = put_small(self, put_small(self, to, events.x[i]), events.y[i]);
        to = put_u16(to, (uint16_t)('\n' << 8 | ('0' + events.p[i])));
    }
    return encoder_emit(encoder, to, error);
}

const EventFileFormat csv_writer = {
    .name = "CSV",
    .extensions = {".csv"},
    .state_size = sizeof(Csv),
    .max_side = LOOM_MAX_SIDE,
    .begin = begin,
    .write = write_csv,
};
