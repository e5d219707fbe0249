#include "formats/aedat4_streams.h"

#include <expat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* <dv> holds <node name="outInfo">, which holds a <node> for each stream. */
    STREAM_DEPTH = 3,
    MAX_XML_BYTES = 1 << 20,
};

typedef struct {
    Aedat4Streams *streams;
    Aedat4Stream *open;
    int depth;
    bool too_many;
    char key[32], text[64]; /* of the latest element */
} Parse;

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2) {
        if (strcmp(attributes[0], name) == 0)
            return attributes[1];
    }
    return "";
}

static void begin_element(void *context, const char *element, const char **attributes)
{
    Parse *parse = context;
    snprintf(parse->key, sizeof parse->key, "%s", attribute(attributes, "key"));
    parse->text[0] = '\0';
    if (++parse->depth != STREAM_DEPTH || strcmp(element, "node") != 0)
        return;
    parse->too_many = parse->streams->count == AEDAT4_MAX_STREAMS;
    parse->open = parse->too_many ? NULL : &parse->streams->items[parse->streams->count++];
    if (parse->open)
        *parse->open = (Aedat4Stream){.id = strtoll(attribute(attributes, "name"), NULL, 10)};
}

static void take_text(void *context, const char *text, int length)
{
    Parse *parse = context;
    size_t used = strlen(parse->text);
    for (int i = 0; i < length && used + 1 < sizeof parse->text; i++)
        parse->text[used++] = text[i];
    parse->text[used] = '\0';
}

static void end_element(void *context, const char *element)
{
    (void)element;
    Parse *parse = context;
    Aedat4Stream *stream = parse->open = parse->depth-- > STREAM_DEPTH ? parse->open : NULL;
    if (!stream)
        return;
    if (strcmp(parse->key, "typeIdentifier") == 0)
        snprintf(stream->type, sizeof stream->type, "%.7s", parse->text);
    else if (strcmp(parse->key, "originalOutputName") == 0)
        snprintf(stream->name, sizeof stream->name, "%.23s", parse->text);
    else if (strcmp(parse->key, "source") == 0)
        snprintf(stream->source, sizeof stream->source, "%.39s", parse->text);
    else if (strcmp(parse->key, "sizeX") == 0)
        stream->width = strtoll(parse->text, NULL, 10);
    else if (strcmp(parse->key, "sizeY") == 0)
        stream->height = strtoll(parse->text, NULL, 10);
    parse->key[0] = '\0';
}

bool aedat4_parse_streams(Bytes xml, Aedat4Streams *streams, LoomError *error)
{
    if (xml.count > MAX_XML_BYTES)
        return loom_fail(error, "its list of streams is longer than the limit of 1 MiB");
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return loom_fail(error, "out of memory");
    Parse parse = {.streams = streams};
    XML_SetUserData(parser, &parse);
    XML_SetElementHandler(parser, begin_element, end_element);
    XML_SetCharacterDataHandler(parser, take_text);
    bool parsed = XML_Parse(parser, (const char *)xml.at, (int)xml.count, true) == XML_STATUS_OK ||
                  loom_fail(error, "its list of streams is damaged: %s",
                            XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    return parsed &&
           (!parse.too_many ||
            loom_fail(error, "it has more streams than the limit of %d", AEDAT4_MAX_STREAMS));
}
