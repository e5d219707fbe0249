#include "formats/aedat_header.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

enum {
    MAX_HEADER_BYTES = 16 << 20
};

bool aedat_next_line(Source *source, char line[AEDAT_LINE_BYTES], LoomError *error)
{
    line[0] = '\0';
    for (size_t i = 0; source_offset(source) + (int64_t)i < MAX_HEADER_BYTES; i++) {
        if (i == source_left(source) && !source_fill(source, i + 1, error))
            return false;
        /* A record may begin with '#', but soon has a control byte. */
        uint8_t byte = i < source_left(source) ? source->next[i] : 0;
        if (i == 0 ? byte != '#' : byte < ' ' && byte != '\t' && byte != '\r' && byte != '\n')
            return true;
        if (byte == '\n') {
            snprintf(line, AEDAT_LINE_BYTES, "%.*s", (int)i, source->next);
            line[strcspn(line, "\r")] = '\0';
            source->next += i + 1;
            return true;
        }
    }
    return loom_fail(error, "its header is longer than the limit of 16 MiB");
}

LoomSensor aedat_camera_size(const char *text)
{
    static const struct {
        const char *name;
        LoomSensor size;
    } cameras[] = {
        {"DVS128", {128, 128}},   {"Tmpdiff128", {128, 128}}, {"DAVIS128", {128, 128}},
        {"DAVIS240", {240, 180}}, {"DAVIS346", {346, 260}},   {"DAVIS640", {640, 480}},
    };
    for (size_t i = 0; i < COUNT_OF(cameras); i++) {
        if (strcasestr(text, cameras[i].name))
            return cameras[i].size;
    }
    return (LoomSensor){0};
}
