#include "base/pipe_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/interruption.h"
#include "base/numbers.h"

typedef struct {
    int descriptor;
    bool is_socket;
} Pipe;

int pipe_open(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC);
    int descriptor;
    do
        descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    while (descriptor < 0 && errno == ENXIO && interruption_poll(-1, 0, 0.02));
    return descriptor;
}

/* O_NONBLOCK would reach all who share the pipe, so it is given only what it is sure to take. */
static ssize_t write_some(const Pipe *pipe, const char *bytes, size_t count)
{
    if (pipe->is_socket)
        return send(pipe->descriptor, bytes, count, MSG_DONTWAIT);
    int unread = 1;
    ioctl(pipe->descriptor, FIONREAD, &unread);
    int room = unread ? PIPE_BUF : fcntl(pipe->descriptor, F_GETPIPE_SZ);
    return write(pipe->descriptor, bytes, MIN(count, (size_t)MAX(room, PIPE_BUF)));
}

static ssize_t write_all(void *cookie, const char *bytes, size_t count)
{
    const Pipe *pipe = cookie;
    size_t done = 0;
    while (done < count && interruption_poll(pipe->descriptor, POLLOUT, INFINITY)) {
        ssize_t written = write_some(pipe, bytes + done, count - done);
        if (written < 0 && errno != EAGAIN && errno != EINTR)
            break;
        done += (size_t)MAX(written, 0);
    }
    return (ssize_t)done;
}

static int refuse_seek(void *cookie, off64_t *offset, int whence)
{
    (void)cookie, (void)whence;
    *offset = -1;
    errno = ESPIPE;
    return -1;
}

static int close_pipe(void *cookie)
{
    int closed = close(((Pipe *)cookie)->descriptor);
    free(cookie);
    return closed;
}

FILE *pipe_stream_new(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return fdopen(descriptor, "w");
    Pipe *pipe = malloc(sizeof *pipe);
    if (!pipe)
        return NULL;
    *pipe = (Pipe){descriptor, S_ISSOCK(status.st_mode)};
    cookie_io_functions_t calls = {.write = write_all, .seek = refuse_seek, .close = close_pipe};
    FILE *stream = fopencookie(pipe, "w", calls);
    if (!stream)
        free(pipe);
    return stream;
}
