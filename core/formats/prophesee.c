#include "formats/prophesee.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/bytes.h"

enum {
    MAX_LINE_BYTES = 4096,
    MAX_HEADER_BYTES = 1 << 20,
};

/* Data may begin with "% " by chance, but will hardly go on as a line of text. */
static size_t line_length(const uint8_t *line, size_t left)
{
    if (left < 2 || memcmp(line, "% ", 2) != 0)
        return 0;
    for (size_t i = 2; i < MIN(left, MAX_LINE_BYTES); i++) {
        if (line[i] == '\n')
            return i + 1;
        if (line[i] < ' ' && !isspace(line[i]))
            break;
    }
    return 0;
}

/* Text tables have comments like a header's lines, but go on with a row of four or more fields. */
static bool is_text_row(const uint8_t *line, const uint8_t *end)
{
    const uint8_t *next = line;
    while (next < end && (isprint(*next) || *next == '\t'))
        next++;
    return next - line >= (ptrdiff_t)strlen("t x y p") && *line != '%' && next < end &&
           (*next == '\n' || *next == '\r') && bytes_are_text((Bytes){line, (size_t)(end - line)});
}

bool prophesee_has_key(const Source *source, const char *key)
{
    size_t length = 0, key_length = strlen(key);
    const uint8_t *line = source->next;
    bool found = false;
    for (; (length = line_length(line, (size_t)(source->end - line))); line += length)
        found |= length > 2 + key_length && isspace(line[2 + key_length]) &&
                 strncasecmp((const char *)line + 2, key, key_length) == 0;
    return found && !is_text_row(line, source->end);
}

static void take_setting(PropheseeHeader *header, const char *key, const char *value)
{
    char *rest = NULL;
    int64_t number = strtoll(value, &rest, 10);
    if (strcasecmp(key, "format") == 0) {
        snprintf(header->encoding, sizeof header->encoding, "%s", value);
    } else if (strcasecmp(key, "evt") == 0 && !*header->encoding) {
        snprintf(header->encoding, sizeof header->encoding, "EVT%d%.8s", (int)number,
                 *rest == '.' && strcmp(rest, ".0") != 0 ? rest + 1 : "");
    } else if (strcasecmp(key, "endianness") == 0) {
        snprintf(header->endianness, sizeof header->endianness, "%s", value);
    } else if (strcasecmp(key, "date") == 0) {
        snprintf(header->date, sizeof header->date, "%s", value);
    } else if (strcasecmp(key, "firmware_version") == 0) {
        snprintf(header->firmware, sizeof header->firmware, "%s", value);
    } else if (strcasecmp(key, "geometry") == 0 && *rest == 'x') {
        header->width = number;
        header->height = strtoll(rest + 1, NULL, 10);
    } else if (strcasecmp(key, "width") == 0) {
        header->width = number;
    } else if (strcasecmp(key, "height") == 0) {
        header->height = number;
    } else if (strcasecmp(key, "system_ID") == 0) {
        header->system_id = number;
    } else if (strcasecmp(key, "version") == 0) {
        header->version = number;
    } else if (strcasecmp(key, "t0") == 0) {
        header->t0 = number;
    }
}

/* Takes "key value;key=value;...", and returns whether more lines may follow. */
static bool take_line(PropheseeHeader *header, char *line)
{
    char *rest = NULL;
    const char *key = strtok_r(line, " \t\r", &rest);
    if (key && strcmp(key, "end") == 0)
        return false;
    for (const char *value = NULL; key && (value = strtok_r(NULL, " \t\r;", &rest));) {
        take_setting(header, key, value);
        key = strcmp(line, "format") == 0 ? strtok_r(NULL, " =", &rest) : NULL;
    }
    return true;
}

bool prophesee_read_header(Source *source, PropheseeHeader *header, LoomError *error)
{
    *header = (PropheseeHeader){0};
    for (bool more = true; more;) {
        size_t length = line_length(source->next, source_left(source));
        if (!length && !source_peek(source, MAX_LINE_BYTES, error))
            return false;
        length = line_length(source->next, source_left(source));
        if (!length)
            break;
        if (source_offset(source) > MAX_HEADER_BYTES)
            return loom_fail(error, "its header is longer than the limit of 1 MiB");
        char line[MAX_LINE_BYTES];
        snprintf(line, sizeof line, "%.*s", (int)length - 3, source->next + 2);
        source->next += length;
        header->present = true;
        more = take_line(header, line);
    }
    return true;
}

bool prophesee_apply_header(Decoder *decoder, const PropheseeHeader *header, LoomError *error)
{
    decoder->origin = header->t0;
    return (header->t0 > -EVENT_MAX_TIME && header->t0 < EVENT_MAX_TIME)
               ? decoder_set_sensor(decoder, header->width, header->height, error)
               : loom_fail(error, "its t0 is impossible");
}
