#include "formats/archive.h"

#include "base/extension.h"
#include "base/numbers.h"
#include "formats/bytes.h"
#include "formats/parts.h"
#include "formats/spool.h"

#define ZIP_MEMBER "PK\3\4"

enum {
    MOST_LAYERS = 2,
    MOST_MEMBERS = 10000,
    ZIP_HEADER_BYTES = 30,
    ZIP_ENCRYPTED = 1,
    ZIP_SIZES_FOLLOW = 8,
    ZIP_DEFLATED = 8,
    ZIP64_FIELD = 1,
};

static const struct {
    const char *name, *magic;
    SpoolCodec codec;
} wrappers[] = {
    {"gzip", "\x1F\x8B\x08", SPOOL_GZIP},
    {"zstd", "\x28\xB5\x2F\xFD", SPOOL_ZSTD},
    {"bzip2", "BZh", SPOOL_BZIP2},
    {"zip", ZIP_MEMBER, SPOOL_DEFLATE},
};

/* Streams may follow one another, as from `cat a.gz b.gz`. Only zeros may pad the last. */
static bool unpack_streams(Spool *spool, Source *source, SpoolCodec codec, LoomError *error)
{
    while (!spool->cut && source_left(source)) {
        if (!*source->next)
            source->next++;
        else if (!spool_append(spool, source, codec, 0, error))
            return false;
        if (!source_fill(source, 1, error))
            return false;
    }
    return true;
}

/* ---- Zip ---------------------------------------------------------------------------------- */

/* Members are found by their own headers, since a file that is cut short has lost its directory. */
typedef struct {
    const char *name;
    unsigned flags, method;
    uint32_t checksum;
    uint64_t bytes;
    bool zip64;
} ZipMember;

static void take_zip64_size(Bytes extra, ZipMember *member)
{
    while (extra.count) {
        uint64_t kind = bytes_take_number(&extra, 2);
        Bytes field = bytes_take(&extra, bytes_take_number(&extra, 2));
        member->zip64 |= kind == ZIP64_FIELD;
        if (kind == ZIP64_FIELD && member->bytes == UINT32_MAX)
            member->bytes = bytes_take_number(&field, sizeof(uint64_t));
    }
}

/* The name stays NULL if the header is cut short. */
static bool take_zip_header(Decoder *decoder, ZipMember *member, LoomError *error)
{
    Source *source = &decoder->source;
    *member = (ZipMember){0};
    if (source_left(source) < ZIP_HEADER_BYTES)
        return true;
    size_t name_bytes = get_u16(source->next + 26), extra_bytes = get_u16(source->next + 28);
    if (!source_fill(source, ZIP_HEADER_BYTES + name_bytes + extra_bytes, error))
        return false;
    const uint8_t *header = source->next, *name = header + ZIP_HEADER_BYTES;
    if (source_left(source) < ZIP_HEADER_BYTES + name_bytes + extra_bytes)
        return true;
    *member = (ZipMember){
        .name = arena_printf(&decoder->arena, error, "/%.*s", (int)MIN(name_bytes, 255), name),
        .flags = get_u16(header + 6),
        .method = get_u16(header + 8),
        .checksum = get_u32(header + 14),
        .bytes = get_u32(header + 22)};
    take_zip64_size((Bytes){name + name_bytes, extra_bytes}, member);
    source->next = name + name_bytes + extra_bytes;
    return member->name;
}

/* A writer that could not seek puts the checksum and the sizes after the data. */
static bool take_late_checksum(Source *source, ZipMember *member, int64_t bytes, LoomError *error)
{
    if (!source_fill(source, ZIP_HEADER_BYTES, error))
        return false;
    source->next += source_starts_with(source, "PK\7\10") ? 4 : 0;
    Bytes rest = {source->next, source_left(source)};
    member->checksum = (uint32_t)bytes_take_number(&rest, sizeof(uint32_t));
    bytes_take(&rest, member->zip64 || bytes >= UINT32_MAX ? 16 : 8);
    source->next = rest.at ? rest.at : source->end;
    return true;
}

static bool unpack_member(Spool *spool, Source *source, ZipMember *member, LoomError *error)
{
    bool late = member->flags & ZIP_SIZES_FOLLOW;
    if (member->flags & ZIP_ENCRYPTED)
        return loom_fail(error, "it is encrypted");
    if (member->method && member->method != ZIP_DEFLATED)
        return loom_fail(error, "zip's method %u is not supported, only deflate", member->method);
    int64_t start = spool->size;
    if (!spool_check_room(spool, member->bytes, error) ||
        !spool_append(spool, source, member->method ? SPOOL_DEFLATE : SPOOL_STORED, member->bytes,
                      error))
        return false;
    if (late && !member->method && !member->bytes && !source_fill(source, 4, error))
        return false;
    if (late && !member->method && !member->bytes && !source_starts_with(source, "PK\7\10"))
        return loom_fail(error, "it was written to a pipe without compression; unzip it first");
    if (late && !take_late_checksum(source, member, spool->size - start, error))
        return false;
    return spool->cut || spool->checksum == member->checksum || (late && !source_left(source)) ||
           loom_fail(error, "its data is damaged");
}

/* Folders, what macOS adds to an archive, and the description of a ROS 2 bag. */
static bool is_clutter(const char *name)
{
    const char *last = strrchr(name, '/') + 1;
    return !*last || *last == '.' || strcmp(last, BAG_METADATA) == 0 ||
           strncmp(name, "/__MACOSX/", strlen("/__MACOSX/")) == 0;
}

static bool add_member(Decoder *decoder, Spool *spool, ZipMember *zipped, LoomError *error)
{
    int64_t start = spool->size;
    ArchiveMember member = {.name = zipped->name,
                            .offset = spool->block ? start : source_offset(&decoder->source)};
    const ArchiveMember *first = decoder->members.items;
    bool clutter = is_clutter(member.name);
    if (decoder->members.count && !clutter &&
        !(has_extension(first->name, ".npy") && has_extension(member.name, ".npy")))
        return loom_fail(
            error, "the archive holds several files, such as %.200s and %.200s; unzip it first",
            first->name + 1, member.name + 1);
    if (!unpack_member(spool, &decoder->source, zipped, error))
        return loom_fail_in(error, "%.200s", member.name + 1);
    member.bytes = spool->size - start;
    if (clutter)
        spool->size = start;
    return clutter || LIST_ADD(&decoder->members, member, error);
}

static bool unpack_zip(Decoder *decoder, Spool *spool, LoomError *error)
{
    Source *source = &decoder->source;
    for (int count = 0; !spool->cut && source_starts_with(source, ZIP_MEMBER); count++) {
        ZipMember member;
        if (count == MOST_MEMBERS)
            return loom_fail(error, "it has more members than the limit of %d", MOST_MEMBERS);
        if (!take_zip_header(decoder, &member, error))
            return false;
        spool->cut = !member.name;
        if ((member.name && !add_member(decoder, spool, &member, error)) ||
            !source_fill(source, ZIP_HEADER_BYTES, error))
            return false;
    }
    spool->cut |= !source_starts_with(source, "PK\1\2");
    return true;
}

/* Whether it is a .npz as numpy.savez writes it, whose arrays can be read where they lie. */
static bool is_plain_npz(Decoder *decoder, bool *plain, LoomError *error)
{
    Source *source = &decoder->source;
    *plain = true;
    for (int count = 0; *plain && source_starts_with(source, ZIP_MEMBER); count++) {
        ZipMember member;
        if (!take_zip_header(decoder, &member, error))
            return false;
        *plain = count < MOST_MEMBERS && member.name && has_extension(member.name, ".npy") &&
                 !is_clutter(member.name) && !member.method && !(member.flags & ZIP_SIZES_FOLLOW);
        int64_t end = source_offset(source) + (int64_t)MIN(member.bytes, (uint64_t)source->size);
        if (!source_seek(source, end, error) || !source_fill(source, ZIP_HEADER_BYTES, error))
            return false;
    }
    return source_seek(source, 0, error) && source_fill(source, ZIP_HEADER_BYTES, error);
}

static bool check_in_place(Decoder *decoder, LoomError *error)
{
    Spool spool = {.descriptor = -1, .limit = INT64_MAX};
    decoder->facts.compression = NULL;
    bool checked = unpack_zip(decoder, &spool, error);
    decoder->source.cut |= spool.cut;
    return checked && source_seek(&decoder->source, 0, error);
}

static bool unpack(Decoder *decoder, SpoolCodec codec, LoomError *error)
{
    Source *source = &decoder->source;
    if (!source_make_seekable(source, NULL, error) || !source_fill(source, ZIP_HEADER_BYTES, error))
        return false;
    decoder->members.count = 0;
    bool plain = false;
    if (codec == SPOOL_DEFLATE && !is_plain_npz(decoder, &plain, error))
        return false;
    if (plain)
        return check_in_place(decoder, error);
    Spool spool;
    bool unpacked = spool_open(&spool, source, error) &&
                    (codec == SPOOL_DEFLATE ? unpack_zip(decoder, &spool, error)
                                            : unpack_streams(&spool, source, codec, error)) &&
                    spool_replace(&spool, source, error);
    spool_close(&spool);
    return unpacked && source_fill(source, DECODER_HEAD_BYTES, error);
}

/* Formats without a header may begin with any few bytes, so bzip2's block must follow. */
static bool is_wrapped(const Source *source, size_t wrapper)
{
    return source_starts_with(source, wrappers[wrapper].magic) &&
           (wrappers[wrapper].codec != SPOOL_BZIP2 ||
            (source_left(source) > 10 && memcmp(source->next + 4, "1AY&SY", 6) == 0));
}

const char *archive_other_kind(const Source *source)
{
    static const struct {
        const char *name, *magic;
        size_t at;
    } kinds[] = {
        {"xz", "\3757zXZ", 0}, {"7z", "7z\274\257", 0}, {"RAR", "Rar!", 0}, {"tar", "ustar", 257}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        Bytes head = {source->next, source_left(source)};
        bytes_take(&head, kinds[i].at);
        if (bytes_are(bytes_take(&head, strlen(kinds[i].magic)), kinds[i].magic))
            return kinds[i].name;
    }
    return NULL;
}

/* An array that is read in place lies behind its header, and an unpacked file at 0. */
bool archive_has_arrays(const Decoder *decoder)
{
    const size_t count = decoder->members.count;
    return count > 1 || (count && decoder->members.items->offset);
}

bool archive_unwrap(Decoder *decoder, LoomError *error)
{
    for (int layer = 0; !archive_has_arrays(decoder); layer++) {
        size_t i = 0;
        while (i < COUNT_OF(wrappers) && !is_wrapped(&decoder->source, i))
            i++;
        if (i == COUNT_OF(wrappers))
            break;
        if (layer == MOST_LAYERS)
            return loom_fail(error, "its archives are nested deeper than the limit of %d",
                             MOST_LAYERS);
        decoder->facts.compression = wrappers[i].name;
        if (!unpack(decoder, wrappers[i].codec, error))
            return false;
    }
    return true;
}
