#include "report/view.h"

#include <math.h>

#include "data/boxes.h"
#include "data/class_names.h"
#include "data/warp.h"

enum {
    MOST_BOXES = 30
};

static void paint(const Picture *picture, const CellGrid *grid, const uint8_t *cells)
{
    static const Colour off = {70, 130, 235}, on = {235, 240, 250};
    for (int y = 0; y < picture->height; y++)
        for (int x = 0; x < picture->width; x++) {
            const uint8_t *cell = cells + ((size_t)y * grid->width + x) * grid->cell_bytes;
            float events[2] = {0};
            for (size_t i = 0; i < grid->cell_bytes; i++)
                events[i % 2] += (float)cell[i];
            float all = events[0] + events[1];
            if (all > 0)
                picture->pixels[y * picture->width + x] =
                    colour_mixed(COLOUR_FRAME, colour_mixed(off, on, events[1] / all),
                                 fminf(0.4F + 0.2F * all, 1));
        }
}

/* A label's name goes at its bottom, and a detection's at its top, so that the two seldom meet. */
static void draw_boxes(Page *page, NamedBoxes named, bool found, LoomMapping to_grid,
                       const Picture *picture)
{
    float letters = (float)picture->width / 22;
    for (size_t i = 0; i < named.boxes.count && i < MOST_BOXES; i++) {
        LoomBox box = box_mapped(named.boxes.boxes[i], to_grid);
        if (!box_clip(&box, (float)picture->width, (float)picture->height))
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
        if (class_names_count(named.classes) > 1)
            page_text(page, class_spelt(named.classes, box.class_id, name));
        if (found)
            fprintf(page->html, " %.2f", box.score);
        fputs("</text></g>\n", page->html);
    }
}

bool page_view(Page *page, const LoomStream *stream, const LoomMessage *counts, NamedBoxes labels,
               NamedBoxes detections, LoomError *error)
{
    const LoomHeader *header = &counts->header;
    CellGrid grid = cell_grid_of(stream, header->to_sensor);
    Picture picture;
    if (!picture_create(&picture, grid.used.width, grid.used.height, error))
        return false;
    paint(&picture, &grid, counts->data);
    fputs("<figure><div class=\"view\">", page->html);
    bool shown = page_picture(page, &picture, "a window's events", error);
    fprintf(page->html, "<svg viewBox=\"0 0 %d %d\">\n", picture.width, picture.height);
    draw_boxes(page, labels, false, mapping_inverse(header->to_sensor), &picture);
    draw_boxes(page, detections, true, mapping_inverse(header->to_sensor), &picture);
    fprintf(page->html, "</svg></div><figcaption>clip %lld at %.2f s</figcaption></figure>\n",
            (long long)header->sample + 1, (double)header->t_end * 1e-6);
    picture_free(&picture);
    return shown;
}
