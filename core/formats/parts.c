#include "formats/parts.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/extension.h"
#include "formats/archive.h"

static int is_part(const struct dirent *entry)
{
    return *entry->d_name != '.' && has_extension(entry->d_name, ".mcap|.db3|.zstd");
}

/* rosbag2 names a bag's files NAME_0.mcap, NAME_1.mcap and so on. */
static bool are_of_one_bag(const char *path, const char *other)
{
    const char *mark = strrchr(basename(path), '_');
    size_t stem = mark ? (size_t)(mark + 1 - path) : 0;
    return stem && strncmp(path, other, stem) == 0 && isdigit((unsigned char)path[stem]) &&
           isdigit((unsigned char)other[stem]) && !strchr(other + stem, '_');
}

/* A file that lies unpacked beside its compressed self is taken once. */
static bool add_part(Decoder *decoder, const char *name, LoomError *error)
{
    const char *path = arena_printf(&decoder->arena, error, "%s/%s", decoder->path, name);
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return path && fail_errno(error, "cannot read %.200s", name);
    const char *last = decoder->parts.count ? decoder->parts.items[decoder->parts.count - 1] : NULL;
    if (last && strncmp(last, path, strlen(last)) == 0 && strcmp(path + strlen(last), ".zstd") == 0)
        return true;
    if (last && !are_of_one_bag(last, path))
        return loom_fail(error,
                         "%.200s and %.200s in it are not files of one bag; name one of them",
                         basename(last), name);
    decoder->parts_bytes += status.st_size;
    return LIST_ADD(&decoder->parts, path, error);
}

static bool list_parts(Decoder *decoder, LoomError *error)
{
    struct dirent **entries = NULL;
    int count = scandir(decoder->path, &entries, is_part, versionsort);
    if (count < 0)
        return fail_errno(error, "cannot read it");
    bool listed = count || loom_fail(error, "it is a folder, and not that of a ROS 2 bag");
    for (int i = 0; i < count; i++) {
        listed = listed && add_part(decoder, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return listed;
}

static bool open_file(Decoder *decoder, const char *path, LoomError *error)
{
    source_close(&decoder->source);
    decoder->file_path = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    decoder->packet_offset_count = decoder->members.count = 0;
    decoder->row = decoder->rows = 0;
    if (!source_open(&decoder->source, path, error))
        return false;
    decoder->source.idler = decoder->options.idler;
    return true;
}

bool parts_read_head(Decoder *decoder, LoomError *error)
{
    if (decoder->source.datagrams)
        return true;
    bool opened =
        source_peek(&decoder->source, DECODER_HEAD_BYTES, error) && archive_unwrap(decoder, error);
    decoder->facts.truncated |= decoder->source.cut;
    return opened;
}

bool parts_open(Decoder *decoder, size_t part, LoomError *error)
{
    return open_file(decoder, decoder->parts.items[part], error) && parts_read_head(decoder, error);
}

bool parts_open_first(Decoder *decoder, LoomError *error)
{
    struct stat status;
    if (strcmp(basename(decoder->path), BAG_METADATA) == 0)
        return loom_fail(error, "it only describes a bag; give the folder that it is in");
    /* Looking for a folder first would slow a data set's many small files. */
    if (!open_file(decoder, decoder->path, error))
        return false;
    if (decoder->source.seekable || strcmp(decoder->path, "-") == 0 ||
        stat(decoder->path, &status) != 0 || !S_ISDIR(status.st_mode))
        return true;
    return list_parts(decoder, error) && open_file(decoder, decoder->parts.items[0], error);
}
