#include "datasets/voc.h"

#include <expat.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "data/class_names.h"
#include "datasets/lines.h"

enum {
    MOST_BYTES = 1 << 16,
    FIELD_DEPTH = 3, /* annotation/size/width, annotation/object/name */
};

typedef struct {
    VocFile *file;
    int depth;
    char text[256];
    size_t length;
    bool in_object; /* the picture's owner has a name too */
    bool failed;
    LoomError *error;
} Parse;

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    Parse *parse = context;
    if (++parse->depth == FIELD_DEPTH - 1)
        parse->in_object = strcmp(name, "object") == 0;
    parse->length = 0;
}

static void on_text(void *context, const char *text, int length)
{
    Parse *parse = context;
    size_t taken = MIN((size_t)length, sizeof parse->text - 1 - parse->length);
    memcpy(parse->text + parse->length, text, taken);
    parse->length += taken;
}

static int32_t side_of(const char *text)
{
    long side = strtol(text, NULL, 10);
    return side > 0 && side <= LOOM_MAX_SIDE ? (int32_t)side : 0;
}

static void on_end(void *context, const char *name)
{
    Parse *parse = context;
    if (parse->depth-- != FIELD_DEPTH || parse->failed)
        return;
    parse->text[parse->length] = 0;
    if (strcmp(name, "width") == 0)
        parse->file->size.width = side_of(parse->text);
    else if (strcmp(name, "height") == 0)
        parse->file->size.height = side_of(parse->text);
    else if (strcmp(name, "name") == 0 && parse->in_object)
        parse->failed = !class_names_add(parse->file->names, trimmed(parse->text), parse->error);
}

static bool parse_stream(FILE *stream, VocFile *file, LoomError *error)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    void *bytes = parser ? XML_GetBuffer(parser, MOST_BYTES) : NULL;
    Parse parse = {.file = file, .error = error};
    if (bytes) {
        XML_SetUserData(parser, &parse);
        XML_SetElementHandler(parser, on_start, on_end);
        XML_SetCharacterDataHandler(parser, on_text);
        size_t count = fread(bytes, 1, MOST_BYTES, stream);
        if (XML_ParseBuffer(parser, (int)count, count < MOST_BYTES) != XML_STATUS_OK)
            parse.failed = !loom_fail(error, "line %lu: %s", XML_GetCurrentLineNumber(parser),
                                      XML_ErrorString(XML_GetErrorCode(parser)));
    }
    XML_ParserFree(parser);
    return bytes ? !parse.failed : loom_fail(error, "out of memory");
}

bool voc_read(const char *path, VocFile *file, LoomError *error)
{
    *file = (VocFile){0};
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail_errno(error, "cannot read %.800s", path);
    bool parsed = parse_stream(stream, file, error);
    fclose(stream);
    if (!file->size.width || !file->size.height)
        file->size = (LoomSensor){0};
    return parsed || loom_fail_in(error, "%.500s", path);
}
