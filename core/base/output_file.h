/* An output that appears whole or not at all. */
#ifndef BASE_OUTPUT_FILE_H
#define BASE_OUTPUT_FILE_H

#include <evloom/node.h>
#include <limits.h>

/*
 * Bytes go to a file without a name, which takes the path's place on commit, so that not even
 * kill -9 leaves anything. Where the file system has no such files, it is a hidden one beside the
 * path. "-" is standard output; it, other open descriptors (/dev/stderr, /dev/fd/3), pipes and
 * devices are written directly.
 */
typedef struct OutputFile OutputFile;

OutputFile *output_file_open(const char *path, LoomError *error);

/* Fails for a write-protected file, as opening it does. */
bool output_file_check(const char *path, LoomError *error);

/* The open descriptor that a path stands for, or -1. */
int output_file_descriptor(const char *path);

/* The descriptor that "-" and /dev/stdout stand for: 1, unless the program has moved it. */
int output_files_standard(void);
void output_files_set_standard(int descriptor);

/* What this thread opens from now on is written to a temporary file, and never published. */
void output_files_discard(void);

/*
 * From now on this thread's files hold only a part of what was asked for. A commit leaves the path
 * alone, and publishes the file as PATH.partial if `kept`, or else not at all.
 */
void output_files_withhold(bool kept);

/* Where a path leads through its links, whether or not a file is there yet. Sets errno. */
bool output_file_target(const char *path, char target[PATH_MAX]);

/* Buffered. A failure names the path and the reason. */
bool output_file_write(OutputFile *file, const void *bytes, size_t count, LoomError *error);

bool output_file_printf(OutputFile *file, LoomError *error, const char *format, ...) LOOM_PRINTF(3);

/* Has the file system set room aside for a large file's next bytes, which then go faster. */
void output_file_expect_more(OutputFile *file);

/* Zeros that take no time, and on most file systems no room. Fails on a pipe. */
bool output_file_skip(OutputFile *file, int64_t count, LoomError *error);

/* Overwrites earlier bytes, such as a header's count. Fails on a pipe. */
bool output_file_patch(OutputFile *file, size_t offset, const void *bytes, size_t count,
                       LoomError *error);

/* Whether it is standard output, a pipe or a device, and so cannot be patched. */
bool output_file_is_direct(const OutputFile *file);

/* Passes buffered bytes on at once if another program may be waiting for them. */
bool output_file_pass_on(OutputFile *file, LoomError *error);

/* Where a library or another program must write for commit to publish its work. */
const char *output_file_working_path(const OutputFile *file);

/* The same, for a library that follows links: the file gets a hidden name. NULL on failure. */
const char *output_file_named_path(OutputFile *file, LoomError *error);

/* Waits until the bytes are on the disk, for files that must outlive a power cut. */
bool output_file_sync(OutputFile *file, LoomError *error);

bool output_file_commit(OutputFile *file, LoomError *error);

/* Frees the handle, and removes the file unless it was committed. NULL is harmless. */
void output_file_close(OutputFile *file);

#endif
