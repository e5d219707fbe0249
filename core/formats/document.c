#include "formats/document.h"

#include <expat.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "base/list.h"
#include "base/text_file.h"

/* Both parsers report a tree piece by piece. The first open node is a list that gets the root. */
typedef struct {
    cJSON *open[DOCUMENT_MAX_DEPTH + 1];
    int depth;
    const char *fault;
    LIST(char) text; /* YAML's key that awaits its value, or XML's text so far */
    XML_Parser xml;
} Builder;

static void add(Builder *self, const char *name, cJSON *item)
{
    cJSON *parent = self->open[self->depth];
    if (!(cJSON_IsObject(parent) ? cJSON_AddItemToObject(parent, name ? name : "", item)
                                 : cJSON_AddItemToArray(parent, item))) {
        cJSON_Delete(item);
        self->fault = "out of memory";
    }
}

static void enter(Builder *self, const char *name, cJSON *item)
{
    add(self, name, item);
    if (self->depth == DOCUMENT_MAX_DEPTH)
        self->fault = "it is nested past the limit of 32 levels";
    if (!self->fault)
        self->open[++self->depth] = item;
}

static void append_text(Builder *self, const char *text, size_t length)
{
    if (!LIST_RESERVE(&self->text, length + 1, &(LoomError){0})) {
        self->fault = "out of memory";
        return;
    }
    memcpy(self->text.items + self->text.count, text, length);
    self->text.count += length;
    self->text.items[self->text.count] = '\0';
}

/* An alias becomes "*", which cannot pass for a list of no numbers. */
static void take_yaml(Builder *self, const yaml_event_t *event)
{
    const char *key = self->text.count ? self->text.items : NULL;
    const char *text = event->type == YAML_SCALAR_EVENT ? (char *)event->data.scalar.value : "*";
    self->text.count = 0;
    if (event->type == YAML_MAPPING_START_EVENT)
        enter(self, key, cJSON_CreateObject());
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        enter(self, key, cJSON_CreateArray());
    else if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT)
        self->depth--;
    else if (!key && cJSON_IsObject(self->open[self->depth]))
        append_text(self, text, strlen(text) + 1);
    else if (event->type == YAML_SCALAR_EVENT || event->type == YAML_ALIAS_EVENT)
        add(self, key, cJSON_CreateString(text));
}

/* These two return the line at which they stopped. */
static size_t parse_yaml(Builder *self, char *text)
{
    if (strncmp(text, "%YAML", 5) == 0) /* OpenCV spells this line as no other parser accepts */
        *text = '#';
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) {
        self->fault = "out of memory";
        return 0;
    }
    yaml_parser_set_input_string(&parser, (unsigned char *)text, strlen(text));
    for (bool ended = false; !ended && !self->fault;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            self->fault = parser.problem ? parser.problem : "out of memory";
            break;
        }
        take_yaml(self, &event);
        ended = event.type == YAML_DOCUMENT_END_EVENT || event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    size_t line = (parser.problem ? parser.problem_mark : parser.mark).line + 1;
    yaml_parser_delete(&parser);
    return line;
}

static void begin_element(void *state, const XML_Char *name, const XML_Char **attributes)
{
    (void)attributes;
    Builder *self = state;
    self->text.count = 0;
    if (!self->fault)
        enter(self, name, cJSON_CreateObject());
    if (self->fault)
        XML_StopParser(self->xml, false);
}

static void take_characters(void *state, const XML_Char *text, int length)
{
    append_text(state, text, (size_t)length);
}

static void end_element(void *state, const XML_Char *name)
{
    Builder *self = state;
    append_text(self, "", 0);
    if (self->fault)
        return;
    cJSON *element = self->open[self->depth--];
    if (!element->child) {
        cJSON_Delete(cJSON_DetachItemViaPointer(self->open[self->depth], element));
        add(self, name, cJSON_CreateString(self->text.items));
    }
}

static size_t parse_xml(Builder *self, const char *text)
{
    if (strstr(text, "<!ENTITY")) {
        self->fault = "XML entities are not read";
        return 1;
    }
    if (!(self->xml = XML_ParserCreate(NULL))) {
        self->fault = "out of memory";
        return 0;
    }
    XML_SetUserData(self->xml, self);
    XML_SetElementHandler(self->xml, begin_element, end_element);
    XML_SetCharacterDataHandler(self->xml, take_characters);
    if (!XML_Parse(self->xml, text, (int)strlen(text), true) && !self->fault)
        self->fault = XML_ErrorString(XML_GetErrorCode(self->xml));
    size_t line = XML_GetCurrentLineNumber(self->xml);
    XML_ParserFree(self->xml);
    return line;
}

cJSON *document_read(const char *path, LoomError *error)
{
    char *text = text_file_read(path, DOCUMENT_MAX_BYTES, error);
    if (!text)
        return NULL;
    if (strstr(text, "!!binary") || strstr(text, "$base64$")) {
        loom_fail(error, "%.800s holds its numbers in Base64; save them as plain text", path);
        free(text);
        return NULL;
    }
    Builder builder = {.open = {cJSON_CreateArray()}};
    size_t line =
        text[strspn(text, " \t\n")] == '<' ? parse_xml(&builder, text) : parse_yaml(&builder, text);
    cJSON *root = builder.fault ? NULL : cJSON_DetachItemFromArray(builder.open[0], 0);
    if (!root)
        loom_fail(error, "%.800s:%zu: %s", path, line,
                  builder.fault ? builder.fault : "it is empty");
    cJSON_Delete(builder.open[0]);
    free(builder.text.items);
    free(text);
    return root;
}
