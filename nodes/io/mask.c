/* Keeps the events of the pixels that a picture marks. */
#include <evloom/node.h>

#include "picture/image.h"

typedef struct {
    const char *path;
    bool invert;
    uint8_t *bits; /* one for each pixel, so that a large sensor's stay in cache */
    size_t width;
} Mask;

static const LoomOption options[] = {
    LOOM_INPUT(Mask, path, "path", NULL,
               "a picture of the input's size, light where events pass and dark elsewhere"),
    LOOM_SWITCH(Mask, invert, "invert", "false", "the dark pixels pass instead"),
    {0},
};

static int brightness(Colour colour)
{
    return colour.red + colour.green + colour.blue;
}

/* Light is over half of the lightest, so that a picture of 0 and 1 serves too. */
static void fill_bits(Mask *self, const Picture *picture, LoomNode *node)
{
    size_t pixels = self->width * (size_t)picture->height, passing = 0;
    int lightest = 0;
    for (size_t i = 0; i < pixels; i++)
        if (brightness(picture->pixels[i]) > lightest)
            lightest = brightness(picture->pixels[i]);
    for (size_t i = 0; i < pixels; i++) {
        bool passes = (2 * brightness(picture->pixels[i]) > lightest) != self->invert;
        self->bits[i / 8] |= (uint8_t)(passes << i % 8);
        passing += passes;
    }
    if (!passing || passing == pixels)
        loom_warn(node, "%s lets %s pixel pass; it needs light and dark ones, not transparent ones",
                  self->path, passing ? "every" : "no");
}

static bool prepare(void *state, LoomNode *node, LoomSubsampling *plan, LoomError *error)
{
    Mask *self = state;
    Picture picture;
    if (!image_read(self->path, &picture, error))
        return false;
    self->width = (size_t)picture.width;
    if (picture.width != plan->grid.width || picture.height != plan->grid.height)
        loom_fail(error, "%.800s has %dx%d pixels, and the events have %dx%d", self->path,
                  picture.width, picture.height, plan->grid.width, plan->grid.height);
    else if ((self->bits = loom_alloc(node, self->width * (size_t)picture.height / 8 + 1, error)))
        fill_bits(self, &picture, node);
    picture_free(&picture);
    return self->bits;
}

static void mark(void *state, const LoomEvents *input, bool *restrict keep)
{
    const Mask self = *(Mask *)state;
    const LoomEvents events = *input;
    for (size_t i = 0; i < events.count; i++) {
        size_t pixel = events.y[i] * self.width + events.x[i];
        keep[i] = self.bits[pixel / 8] >> pixel % 8 & 1;
    }
}

LOOM_SUBSAMPLER(mask, Mask, .about = "Keeps the events of the pixels that are light in a picture.",
                .options = options, .prepare = prepare, .mark = mark);
