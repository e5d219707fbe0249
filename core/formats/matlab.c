/*
 * Reads events from MATLAB's files of versions 5 to 7; version 7.3 is HDF5. Only the places of the
 * arrays are looked up, so that none has to fit in memory.
 */
#include <stdio.h>

#include "base/numbers.h"
#include "formats/array_file.h"
#include "formats/descriptor.h"
#include "formats/spool.h"

enum {
    HEADER_BYTES = 128,
    BYTE_ORDER_AT = 126,
    TAG_BYTES = 8,
    TYPE_MATRIX = 14,
    TYPE_COMPRESSED = 15,
    CLASS_STRUCT = 2,
    FIRST_NUMERIC_CLASS = 6,
    LAST_NUMERIC_CLASS = 15,
    COMPLEX_FLAG = 0x800,
    MAX_DEPTH = 8,
    NAME_BYTES = 64,
    PATH_BYTES = (MAX_DEPTH + 1) * NAME_BYTES + 1,
};

/* A stretch of the file, which may reach past its end. */
typedef struct {
    uint32_t type;
    int64_t offset, bytes;
} Element;

typedef struct {
    Decoder *decoder;
    bool big_endian;
    bool *saw_struct_array;
} Walk;

static bool recognises(const Decoder *decoder)
{
    const Source *source = &decoder->source;
    if (source_left(source) < HEADER_BYTES)
        return false;
    const uint8_t *version = source->next + BYTE_ORDER_AT - 2;
    return memcmp(version, "\0\1IM", 4) == 0 || memcmp(version, "\1\0MI", 4) == 0;
}

/* Past the end of the file it is 0. */
static uint32_t word_at(const Walk *walk, int64_t offset)
{
    uint32_t word = 0;
    descriptor_read(walk->decoder->source.descriptor, offset, &word, sizeof word, &(LoomError){0});
    return walk->big_endian ? __builtin_bswap32(word) : word;
}

/* Takes the next element from within another. Its type is 0 if there is none. */
static Element take_element(const Walk *walk, Element *within)
{
    if (within->bytes < TAG_BYTES || within->offset + TAG_BYTES > walk->decoder->source.size)
        return (Element){0};
    uint32_t first = word_at(walk, within->offset);
    /* A small one has its length and its data in the tag. */
    Element element =
        first >> 16
            ? (Element){first & 0xFFFF, within->offset + 4, MIN(first >> 16, 4)}
            : (Element){first, within->offset + TAG_BYTES, word_at(walk, within->offset + 4)};
    int64_t end = element.offset + element.bytes - within->offset;
    int64_t taken =
        element.type == TYPE_COMPRESSED ? MAX(end, TAG_BYTES) : ROUND_UP(end, TAG_BYTES);
    within->offset += taken;
    within->bytes -= taken;
    return element;
}

static void read_name(const Walk *walk, int64_t offset, int64_t bytes, char name[NAME_BYTES])
{
    memset(name, 0, NAME_BYTES);
    descriptor_read(walk->decoder->source.descriptor, offset, name,
                    (size_t)MIN(bytes, NAME_BYTES - 1), &(LoomError){0});
}

/* MATLAB stores whole numbers in the narrowest type that holds them, whatever their class. */
static bool add_numbers(const Walk *walk, ListedArray listed, Element numbers, LoomError *error)
{
    static const NumberType types[] = {
        [1] = {'i', 1, false},  [2] = {'u', 1, false}, [3] = {'i', 2, false},
        [4] = {'u', 2, false},  [5] = {'i', 4, false}, [6] = {'u', 4, false},
        [7] = {'f', 4, false},  [9] = {'f', 8, false}, [12] = {'i', 8, false},
        [13] = {'u', 8, false},
    };
    if (numbers.type >= COUNT_OF(types) || !types[numbers.type].bytes)
        return true;
    StoredArray stored = {.offset = numbers.offset,
                          .bytes = MIN(numbers.bytes, walk->decoder->source.size - numbers.offset),
                          .type = types[numbers.type],
                          .fortran_order = true};
    stored.type.big_endian = walk->big_endian && stored.type.bytes > 1;
    listed.path = arena_printf(&walk->decoder->arena, error, "%s", listed.path);
    return array_file_add(walk->decoder, listed, stored, error);
}

/* A variable has its own name, and a field that which its struct gives it. */
static bool add_matrix(const Walk *walk, Element matrix, const char *group, const char *field,
                       int depth, LoomError *error)
{
    uint32_t flags = word_at(walk, take_element(walk, &matrix).offset), class = flags & 0xFF;
    Element sizes = take_element(walk, &matrix), own_name = take_element(walk, &matrix);
    char name[NAME_BYTES], path[PATH_BYTES];
    read_name(walk, own_name.offset, own_name.bytes, name);
    snprintf(path, sizeof path, "%s/%s", group, field ? field : name);
    ListedArray listed = {.path = path,
                          .rank = (int)(sizes.bytes / 4),
                          .shape = {word_at(walk, sizes.offset), word_at(walk, sizes.offset + 4)}};
    if (class >= FIRST_NUMERIC_CLASS && class <= LAST_NUMERIC_CLASS && !(flags & COMPLEX_FLAG))
        return add_numbers(walk, listed, take_element(walk, &matrix), error);
    *walk->saw_struct_array |= class == CLASS_STRUCT && MAX(listed.shape[0], listed.shape[1]) > 1;
    if (class != CLASS_STRUCT || listed.shape[0] != 1 || listed.shape[1] != 1 || depth == MAX_DEPTH)
        return true;
    int64_t length = word_at(walk, take_element(walk, &matrix).offset);
    Element names = take_element(walk, &matrix);
    for (int64_t at = 0; length && at + length <= names.bytes; at += length) {
        Element member = take_element(walk, &matrix);
        if (member.type != TYPE_MATRIX)
            break;
        /* Members that reached past their struct could be walked again and again. */
        member.bytes += MIN(matrix.bytes, 0);
        read_name(walk, names.offset + at, length, name);
        if (!add_matrix(walk, member, path, name, depth + 1, error))
            return false;
    }
    return true;
}

static Element all_variables(const Walk *walk, int64_t offset)
{
    return (Element){.offset = offset, .bytes = walk->decoder->source.size - offset};
}

static bool is_compressed(const Walk *walk)
{
    Element rest = all_variables(walk, HEADER_BYTES), variable;
    do
        variable = take_element(walk, &rest);
    while (variable.type == TYPE_MATRIX);
    return variable.type == TYPE_COMPRESSED;
}

/* Each compressed variable unpacks to a plain one. */
static bool unpack_variables(const Walk *walk, Spool *spool, LoomError *error)
{
    Source *source = &walk->decoder->source;
    Element rest = all_variables(walk, HEADER_BYTES);
    for (int64_t start = rest.offset; rest.bytes > 0 && !spool->cut; start = rest.offset) {
        Element variable = take_element(walk, &rest);
        bool compressed = variable.type == TYPE_COMPRESSED;
        spool->cut = !variable.type || (compressed && source_offset(source) > variable.offset);
        if (!spool->cut && (!source_seek(source, compressed ? variable.offset : start, error) ||
                            !spool_append(spool, source, compressed ? SPOOL_ZLIB : SPOOL_STORED,
                                          (uint64_t)(rest.offset - start), error)))
            return false;
    }
    return spool_replace(spool, source, error);
}

static bool open_matlab(Decoder *decoder, LoomError *error)
{
    Source *source = &decoder->source;
    bool saw_struct_array = false;
    Walk walk = {decoder, source->next[BYTE_ORDER_AT] == 'M', &saw_struct_array};
    if (!source_make_seekable(source, NULL, error))
        return false;
    bool compressed = is_compressed(&walk);
    if (compressed) {
        Spool spool;
        bool unpacked = spool_open(&spool, source, error) && unpack_variables(&walk, &spool, error);
        spool_close(&spool);
        decoder->facts.compression = "zlib";
        if (!unpacked)
            return false;
    }
    Element rest = all_variables(&walk, compressed ? 0 : HEADER_BYTES);
    for (Element variable; (variable = take_element(&walk, &rest)).type == TYPE_MATRIX;) {
        if (!add_matrix(&walk, variable, "", NULL, 0, error))
            return false;
    }
    source->cut |= rest.bytes <= -TAG_BYTES;
    ((ArrayFile *)decoder->state)->counts_from_one = true;
    if (array_file_choose(decoder, error))
        return true;
    if (saw_struct_array && !decoder->facts.stream_count)
        loom_fail(error, "arrays of structs are not read; save one struct of arrays t, x, y and p");
    return false;
}

const RecordingFormat matlab_format = {
    .name = "matlab", .recognises = recognises, .open = open_matlab, ARRAY_FILE_FORMAT};
