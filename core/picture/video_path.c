#include "picture/video_path.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/extension.h"
#include "base/numbers.h"
#include "picture/image.h"
#include "picture/video.h"

/* These spare the usual files a look inside, for which FFmpeg's libraries must be loaded. */
#define VIDEO_EXTENSIONS                                                                           \
    ".mp4|.m4v|.mov|.mkv|.avi|.webm|.mpg|.mpeg|.gif|.y4m|.ts|.mts|.m2ts|.wmv|.flv|.mjpeg|.mjpg"
#define RECORDING_EXTENSIONS                                                                       \
    ".raw|.dat|.bin|.es|.csv|.tsv|.txt|.npy|.npz|.mat|.h5|.hdf5|.aedat|.aedat2|.aedat3|.aedat4|"   \
    ".bag|.db3|.mcap|.gz|.zst|.zstd|.bz2|.zip"

/* One picture may have strayed into a data set, and a DAVIS's folder has real events too. */
static bool holds_images(const char *path)
{
    static const char *const names[] = {IMAGE_FOLDER_NAMES, IMAGE_LIST_NAMES};
    DIR *folder = opendir(path);
    size_t pictures = 0, parts = 0;
    bool events = false;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        events |= strcmp(name, "events.txt") == 0;
        pictures += *name != '.' && is_image_path(name);
        for (size_t i = 0; i < COUNT_OF(names); i++)
            parts += strcmp(name, names[i]) == 0;
    }
    if (folder)
        closedir(folder);
    return pictures > 1 || (parts > 1 && !events);
}

bool is_video_path(const char *path)
{
    struct stat status;
    bool found = stat(path, &status) == 0;
    if (found && S_ISDIR(status.st_mode))
        return holds_images(path);
    return has_extension(path, VIDEO_EXTENSIONS) ||
           (found && S_ISREG(status.st_mode) && !has_extension(path, RECORDING_EXTENSIONS) &&
            !is_image_path(path) && video_probe(path));
}
