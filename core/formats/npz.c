/* Reads events from a .npz. One of a single compressed array is read as a .npy in a zip file. */
#include <stdio.h>

#include "base/numbers.h"
#include "formats/archive.h"
#include "formats/array_file.h"
#include "formats/table_titles.h"

/* Arrays of texts or pickles are passed over. */
static bool add_member(Decoder *decoder, const ArchiveMember *member, LoomError *error)
{
    Source *source = &decoder->source;
    if (!source_seek(source, member->offset, error) ||
        !source_fill(source, NPY_MAX_HEADER_BYTES, error))
        return false;
    NpyHeader header;
    if (!npy_parse_header(source->next, MIN(source_left(source), (size_t)member->bytes), &header,
                          &(LoomError){0}))
        return true;
    int length = (int)(strlen(member->name) - strlen(".npy"));
    ListedArray listed = {.path =
                              arena_printf(&decoder->arena, error, "%.*s", length, member->name),
                          .rank = header.rank,
                          .shape = {header.shape[0], header.shape[1]}};
    StoredArray stored = {.offset = member->offset + (int64_t)header.header_bytes,
                          .bytes = member->bytes - (int64_t)header.header_bytes,
                          .type = header.fields[0].type,
                          .fortran_order = header.fortran_order};
    if (header.structured) {
        char titles[NPY_MAX_FIELDS][TABLE_TITLE_BYTES];
        for (int i = 0; i < header.field_count; i++)
            snprintf(titles[i], sizeof *titles, "%s", header.fields[i].name);
        listed.fields = header.field_count;
        listed.titled_as_events = table_titles_name_events(titles, header.field_count);
        NpyHeader *kept = arena_alloc(&decoder->arena, sizeof header, error);
        if (!kept)
            return false;
        stored.records = memcpy(kept, &header, sizeof header);
    }
    return array_file_add(decoder, listed, stored, error);
}

static bool open_npz(Decoder *decoder, LoomError *error)
{
    for (size_t i = 0; i < decoder->members.count; i++) {
        if (!add_member(decoder, &decoder->members.items[i], error))
            return false;
    }
    return array_file_choose(decoder, error);
}

const RecordingFormat npz_format = {
    .name = "npz", .recognises = archive_has_arrays, .open = open_npz, ARRAY_FILE_FORMAT};
