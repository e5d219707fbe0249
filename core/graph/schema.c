/* Node types as JSON, and the schema of graph files. Both come from the option tables. */
#include <cJSON.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "data/message.h"
#include "graph/describe.h"
#include "graph/options.h"
#include "graph/train_settings.h"

/* All but the options, with ' for ". */
static const char outline[] =
    "{'$schema': 'http://json-schema.org/draft-07/schema#', 'title': 'An evloom graph',"
    " 'type': 'object', 'required': ['nodes'], 'additionalProperties': false,"
    " 'properties': {"
    "  '$schema': {'type': 'string'}, 'about': {'type': 'string'},"
    "  'parameters': {'type': 'object', 'propertyNames': {'$ref': '#/definitions/name'},"
    "   'additionalProperties': {'type': 'object', 'additionalProperties': false, 'properties': {"
    "    'about': {'type': 'string'},"
    "    'default': {'description': 'null makes it optional', '$ref': '#/definitions/value'},"
    "    'when': {'$ref': '#/definitions/condition'},"
    "    'otherwise': {'description': 'the default unless when holds',"
    "     '$ref': '#/definitions/value'},"
    "    'choices': {'type': 'array', 'items': {'$ref': '#/definitions/value'}}}}},"
    "  'plugins': {'type': 'array', 'items': {'type': 'string'}},"
    "  'weights': {'description': 'a safetensors file', 'type': ['string', 'null']},"
    "  'unused': {'description': 'stored tensors that may go unused', 'type': ['string', 'null']},"
    "  'picojoules': {'description': 'of a multiply-add and an addition, as in 4.6,0.9',"
    "   'type': ['string', 'null']},"
    "  'seed': {'anyOf': [{'type': 'integer', 'minimum': 0}, {'$ref': '#/definitions/later'}]},"
    "  'nodes': {'type': 'object', 'propertyNames': {'$ref': '#/definitions/name'},"
    "   'additionalProperties': {'type': 'object', 'if': {'required': ['include']},"
    "    'then': {'$ref': '#/definitions/include'}, 'else': {'$ref': '#/definitions/node'}}},"
    "  'edges': {'type': 'array', 'items': {'description': 'a -> b.port -> c',"
    "   'type': 'string', 'pattern': '^[^>]+([-~]>[^>]+)+$'}},"
    "  'inputs': {'type': 'object',"
    "   'additionalProperties': {'type': ['string', 'array'], 'items': {'type': 'string'}}},"
    "  'outputs': {'type': 'object', 'additionalProperties': {'type': 'string'}}},"
    " 'if': {'not': {'required': ['plugins']}},"
    " 'then': {'properties': {'nodes': {'additionalProperties': {'properties': {"
    "  'type': {'$ref': '#/definitions/type'}}}}}},"
    " 'definitions': {"
    "  'name': {'pattern': '^[A-Za-z0-9_-]{1,63}$'},"
    "  'value': {'type': ['string', 'number', 'boolean', 'null']},"
    "  'later': {'description': 'from a parameter', 'type': ['string', 'null'],"
    "   'pattern': '[$][{].+[}]'},"
    "  'replicas': {'description': 'copies, each in a process, that take the messages in turn',"
    "   'anyOf': [{'type': 'integer', 'minimum': 1}, {'$ref': '#/definitions/later'}]},"
    "  'condition': {'description': 'shell patterns for parameters', 'type': 'object'},"
    "  'type': {'anyOf': [{'enum': []}, {'$ref': '#/definitions/later'}]},"
    "  'include': {'additionalProperties': false, 'properties': {"
    "   'include': {'description': 'a path from this file', 'type': 'string'},"
    "   'with': {'type': 'object', 'additionalProperties': {'$ref': '#/definitions/value'}},"
    "   'prefix': {'type': 'string'}, 'about': {'type': 'string'}, 'process': {'type': 'string'},"
    "   'replicas': {'$ref': '#/definitions/replicas'},"
    "   'when': {'$ref': '#/definitions/condition'},"
    "   'unless': {'$ref': '#/definitions/condition'}}},"
    "  'node': {'required': ['type'], 'properties': {"
    "   'type': {'type': 'string'}, 'about': {'type': 'string'}, 'process': {'type': 'string'},"
    "   'replicas': {'$ref': '#/definitions/replicas'},"
    "   'when': {'$ref': '#/definitions/condition'},"
    "   'unless': {'$ref': '#/definitions/condition'},"
    "   'recorded': {'description': 'weights keep its type and options', 'type': 'boolean'},"
    "   'default_type': {'description': 'of a recorded node', 'type': 'string'}},"
    "   'allOf': []}}}";

static const char *const type_names[] = {
    [LOOM_OPTION_SWITCH] = "switch", [LOOM_OPTION_INTEGER] = "integer",
    [LOOM_OPTION_NUMBER] = "number", [LOOM_OPTION_DURATION] = "duration",
    [LOOM_OPTION_SIZE] = "size",     [LOOM_OPTION_CHOICE] = "choice",
    [LOOM_OPTION_TEXT] = "text",     [LOOM_OPTION_INPUT] = "input",
    [LOOM_OPTION_OUTPUT] = "output",
};

static cJSON *append_object(cJSON *array)
{
    cJSON *object = array ? cJSON_CreateObject() : NULL;
    cJSON_AddItemToArray(array, object);
    return object;
}

static void add_alternatives(cJSON *object, const char *key, const char *list)
{
    cJSON *array = list ? cJSON_AddArrayToObject(object, key) : NULL;
    for (char item[OPTION_TEXT_BYTES]; array && next_alternative(&list, item);)
        cJSON_AddItemToArray(array, cJSON_CreateString(item));
}

static void add_range(cJSON *object, const LoomOption *option)
{
    if (option->min == 0 && option->max == 0)
        return;
    if (isfinite(option->min))
        cJSON_AddNumberToObject(object, "minimum", option->min);
    if (isfinite(option->max))
        cJSON_AddNumberToObject(object, "maximum", option->max);
}

static char *print_and_delete(cJSON *root, LoomError *error)
{
    char *text = cJSON_Print(root);
    cJSON_Delete(root);
    if (!text)
        loom_fail(error, "out of memory");
    return text;
}

static void describe_ports(cJSON *array, const LoomPort *ports)
{
    for (int i = 0; i < port_count(ports); i++) {
        cJSON *port = append_object(array);
        cJSON_AddStringToObject(port, "name", ports[i].name);
        cJSON *kinds = cJSON_AddArrayToObject(port, "kinds");
        for (unsigned rest = ports[i].kinds; kinds && rest; rest &= rest - 1)
            cJSON_AddItemToArray(kinds, cJSON_CreateString(kind_name(rest & -rest)));
        cJSON_AddBoolToObject(port, "optional", ports[i].optional);
        cJSON_AddStringToObject(port, "about", ports[i].about ? ports[i].about : "");
    }
}

static void describe_option(cJSON *object, const LoomOption *option)
{
    char room[OPTION_TEXT_BYTES];
    cJSON_AddStringToObject(object, "name", option->name);
    cJSON_AddStringToObject(object, "type", type_names[option->type]);
    cJSON_AddStringToObject(object, "about", option->about);
    cJSON_AddStringToObject(object, "accepts", option_expectation(option, room));
    cJSON_AddBoolToObject(object, "required", !option->fallback);
    if (option->fallback && *option->fallback)
        cJSON_AddStringToObject(object, "default", option->fallback);
    else
        cJSON_AddNullToObject(object, "default");
    add_range(object, option);
    if (option->type == LOOM_OPTION_DURATION)
        cJSON_AddStringToObject(object, "unit", "us");
    add_alternatives(object, "choices", option->choices);
    add_alternatives(object, "extensions", option->extensions);
    cJSON_AddBoolToObject(object, "recorded", option->recorded);
}

static void describe_type(cJSON *object, const LoomNodeType *type)
{
    cJSON_AddStringToObject(object, "name", type->name);
    cJSON_AddStringToObject(object, "about", type->about);
    describe_ports(cJSON_AddArrayToObject(object, "inputs"), type->inputs);
    describe_ports(cJSON_AddArrayToObject(object, "outputs"), type->outputs);
    cJSON *options = cJSON_AddArrayToObject(object, "options");
    for (int i = 0; i < option_count(type); i++)
        describe_option(append_object(options), &type->options[i]);
}

char *describe_as_json(const Catalog *catalog, const LoomNodeType *type, LoomError *error)
{
    cJSON *root = type ? cJSON_CreateObject() : cJSON_CreateArray();
    if (type)
        describe_type(root, type);
    for (int i = 0; !type && i < catalog->type_count; i++)
        describe_type(append_object(root), catalog->types[i]);
    return print_and_delete(root, error);
}

/* The usual spelling of a value that no parameter gives. */
static void constrain_value(cJSON *schema, const LoomOption *option)
{
    switch (option->type) {
    case LOOM_OPTION_SWITCH:
        cJSON_AddStringToObject(schema, "type", "boolean");
        break;
    case LOOM_OPTION_INTEGER:
    case LOOM_OPTION_NUMBER:
        cJSON_AddStringToObject(schema, "type", type_names[option->type]);
        add_range(schema, option);
        break;
    case LOOM_OPTION_CHOICE:
        add_alternatives(schema, "enum", option->choices);
        break;
    case LOOM_OPTION_DURATION:
        cJSON_AddStringToObject(schema, "type", "string");
        cJSON_AddStringToObject(schema, "pattern", "^(0|[-+.0-9eE]+ ?(us|µs|ms|s|min|h))$");
        break;
    case LOOM_OPTION_SIZE:
        cJSON_AddStringToObject(schema, "type", "string");
        cJSON_AddStringToObject(schema, "pattern", "^[0-9]+x[0-9]+$");
        break;
    default:
        cJSON_AddStringToObject(schema, "type", "string");
    }
}

static void constrain_option(cJSON *schema, const LoomOption *option)
{
    char room[OPTION_TEXT_BYTES];
    char text[1024];
    bool has_default = option->fallback && *option->fallback;
    snprintf(text, sizeof text, "%s (%s%s%s)", option->about, option_expectation(option, room),
             has_default ? "; by default " : "", has_default ? option->fallback : "");
    cJSON_AddStringToObject(schema, "description", text);
    cJSON *forms = cJSON_AddArrayToObject(schema, "anyOf");
    constrain_value(append_object(forms), option);
    cJSON_AddStringToObject(append_object(forms), "$ref", "#/definitions/later");
}

/* No option is required, since the command line may give it. Returns the properties. */
static cJSON *constrain_options(cJSON *schema, const LoomNodeType *type)
{
    cJSON_AddStringToObject(schema, "description", type->about);
    cJSON_AddStringToObject(schema, "type", "object");
    cJSON_AddFalseToObject(schema, "additionalProperties");
    cJSON *properties = cJSON_AddObjectToObject(schema, "properties");
    for (int i = 0; i < option_count(type); i++)
        constrain_option(cJSON_AddObjectToObject(properties, type->options[i].name),
                         &type->options[i]);
    return properties;
}

static void constrain_node(cJSON *rule, const LoomNodeType *type)
{
    cJSON *test = cJSON_AddObjectToObject(cJSON_AddObjectToObject(rule, "if"), "properties");
    cJSON_AddStringToObject(cJSON_AddObjectToObject(test, "type"), "const", type->name);
    cJSON *properties = constrain_options(cJSON_AddObjectToObject(rule, "then"), type);
    for (const char *const *key = node_keys; *key; key++)
        cJSON_AddTrueToObject(properties, *key);
}

static cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

char *describe_as_schema(const Catalog *catalog, LoomError *error)
{
    char text[sizeof outline];
    memcpy(text, outline, sizeof text);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    cJSON *root = cJSON_Parse(text);
    const cJSON *definitions = member(root, "definitions");
    cJSON *names =
        member(cJSON_GetArrayItem(member(member(definitions, "type"), "anyOf"), 0), "enum");
    cJSON *rules = member(member(definitions, "node"), "allOf");
    for (int i = 0; root && i < catalog->type_count; i++) {
        cJSON_AddItemToArray(names, cJSON_CreateString(catalog->types[i]->name));
        constrain_node(append_object(rules), catalog->types[i]);
    }
    constrain_options(cJSON_AddObjectToObject(member(root, "properties"), "train"), &train_type);
    return print_and_delete(root, error);
}
