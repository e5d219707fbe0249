#include "report/view.h"

#include <evloom/classes.h>

#include <math.h>

#include "data/boxes.h"
#include "data/view.h"
#include "data/warp.h"

enum {
    MOST_BOXES = 30
};

static Colour colour_of(const LoomStream *stream, const void *data, size_t pixel)
{
    static const Colour off = {70, 130, 235}, on = {235, 240, 250};
    size_t count = (size_t)stream->channels * (stream->kind == LOOM_COUNTS ? stream->bins : 1);
    const uint8_t *bytes = data;
    const float *floats = data;
    size_t first = pixel * count;
    if (stream->kind == LOOM_FRAME)
        return (Colour){bytes[first], bytes[first + count / 2], bytes[first + count - 1]};
    float events[2] = {0};
    for (size_t i = 0; i < count; i++)
        if (stream->kind == LOOM_COUNTS)
            events[i % 2] += (float)bytes[first + i];
        else
            events[floats[first + i] > 0] += fabsf(floats[first + i]);
    float all = events[0] + events[1];
    return all > 0 ? colour_mixed(COLOUR_FRAME, colour_mixed(off, on, events[1] / all),
                                  fminf(0.4F + 0.2F * all, 1))
                   : COLOUR_FRAME;
}

/* A label's name goes at its bottom, and a detection's at its top, so that the two seldom meet. */
static void draw_boxes(Page *page, NamedBoxes named, bool found, LoomMapping to_sensor,
                       const LoomView *view, const Picture *picture)
{
    float letters = (float)picture->width / 22;
    for (size_t i = 0; i < named.boxes.count && i < MOST_BOXES; i++) {
        LoomBox box = box_to_grid(named.boxes.boxes[i], to_sensor, view);
        if (!loom_box_clip(&box, (float)picture->width, (float)picture->height))
            continue;
        fprintf(page->html,
                "<g class=\"%s\" opacity=\"%.2f\"><rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" "
                "height=\"%.1f\"/><text x=\"%.1f\" y=\"%.1f\" font-size=\"%.1f\">",
                found ? "found" : "truth", found ? fminf(0.3F + box.score, 1) : 1, box.x, box.y,
                box.w, box.h, box.x + letters / 4,
                found ? fmaxf(box.y - letters / 4, letters)
                      : fminf(box.y + box.h + letters, (float)picture->height - letters / 4),
                letters);
        char name[LOOM_CLASS_NAMES_BYTES];
        if (loom_class_count(named.classes) > 1)
            page_text(page, loom_class_spelt(named.classes, box.class_id, name));
        if (found)
            fprintf(page->html, " %.2f", box.score);
        fputs("</text></g>\n", page->html);
    }
}

bool page_view(Page *page, const LoomStream *stream, const LoomMessage *message, NamedBoxes labels,
               NamedBoxes detections, LoomError *error)
{
    const LoomHeader *header = &message->header;
    CellGrid grid = cell_grid_of(stream, header->to_sensor);
    Picture picture;
    if (!picture_create(&picture, grid.used.width, grid.used.height, error))
        return false;
    for (int y = 0; y < picture.height; y++)
        for (int x = 0; x < picture.width; x++)
            picture.pixels[y * picture.width + x] =
                colour_of(stream, message->data, (size_t)y * grid.width + x);
    fputs("<figure><div class=\"view\">", page->html);
    bool shown = page_picture(page, &picture,
                              stream->kind == LOOM_FRAME ? "a frame" : "a window's events", error);
    fprintf(page->html, "<svg viewBox=\"0 0 %d %d\">\n", picture.width, picture.height);
    draw_boxes(page, labels, false, header->to_sensor, &stream->view, &picture);
    draw_boxes(page, detections, true, header->to_sensor, &stream->view, &picture);
    fprintf(page->html, "</svg></div><figcaption>%s %lld at %.2f s</figcaption></figure>\n",
            stream->kind == LOOM_COUNTS  ? "clip"
            : stream->kind == LOOM_FRAME ? "frame"
                                         : "events of frame",
            (long long)header->sample + 1, (double)header->t_end * 1e-6);
    picture_free(&picture);
    return shown;
}
