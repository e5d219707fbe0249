#include "runtime/transport/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#include "base/error.h"
#include "base/text_file.h"
#include "base/thread.h"
#include "runtime/transport/sockets.h"

#define KEY_TITLE "evloom-secret-key"

bool key_new(Key *key, LoomError *error)
{
    return zmq_curve_keypair(key->public, key->secret) == 0 || wire_fail(error, "make a key");
}

/* ---- Files ---- */

bool key_usual_path(char path[PATH_MAX], LoomError *error)
{
    const char *settings = secure_getenv("XDG_CONFIG_HOME");
    bool given = settings && *settings == '/';
    const char *folder = given ? settings : secure_getenv("HOME");
    return (folder && snprintf(path, PATH_MAX, "%s%s/evloom/key", folder, given ? "" : "/.config") <
                          PATH_MAX) ||
           loom_fail(error, "HOME names no folder for the key");
}

/* A failure shows when the file is opened. */
static void make_folders_above(const char *path)
{
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
}

bool key_file_make(const char *path, LoomError *error)
{
    Key key;
    if (!key_new(&key, error))
        return false;
    make_folders_above(path);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return errno == EEXIST
                   ? loom_fail(error, "%s exists; remove it first if you want a new key", path)
                   : fail_errno(error, "cannot write %s", path);
    bool written = (dprintf(file, KEY_TITLE " %s\n", key.secret) > 0 && fsync(file) == 0) ||
                   fail_errno(error, "cannot write %s", path);
    close(file);
    if (!written)
        unlink(path);
    return written;
}

static bool check_private(const char *path, LoomError *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT ? loom_fail(error,
                                           "there is no key at %s; make one with `evloom keys`, "
                                           "and copy it to every host",
                                           path)
                               : fail_errno(error, "cannot read %s", path);
    return !(status.st_mode & 077) ||
           loom_fail(error, "the key %s is open to other users; `chmod 600` mends that", path);
}

bool key_file_read(Key *key, const char *path, LoomError *error)
{
    char usual[PATH_MAX];
    if (!path && !key_usual_path(usual, error))
        return false;
    path = path ? path : usual;
    char *text = check_private(path, error) ? text_file_read(path, 4096, error) : NULL;
    if (!text)
        return false;
    char surplus;
    bool good = sscanf(text, " " KEY_TITLE " %40s %c", key->secret, &surplus) == 1 &&
                strlen(key->secret) == KEY_LETTERS &&
                zmq_curve_public(key->public, key->secret) == 0;
    free(text);
    return good || loom_fail(error, "%s is not a key that `evloom keys` made", path);
}

/* ---- Sockets ---- */

static bool set_text(void *socket, int option, const char *text)
{
    return zmq_setsockopt(socket, option, text, strlen(text)) == 0;
}

bool key_secure(const Key *key, void *socket, bool binds, LoomError *error)
{
    bool set = binds ? socket_set(socket, ZMQ_CURVE_SERVER, 1) &&
                           set_text(socket, ZMQ_ZAP_DOMAIN, "evloom")
                     : set_text(socket, ZMQ_CURVE_SERVERKEY, key->public) &&
                           set_text(socket, ZMQ_CURVE_PUBLICKEY, key->public);
    return (set && set_text(socket, ZMQ_CURVE_SECRETKEY, key->secret)) ||
           wire_fail(error, "give a socket its key");
}

/* One request of ZAP, which is ZeroMQ's RFC 27. False once the context is shut down. */
static bool answer_request(const Authenticator *authenticator)
{
    enum {
        NUMBER = 1,
        CLIENT_KEY = 6,
        FRAMES,
    };
    zmq_msg_t frames[FRAMES];
    int count = socket_receive_frames(authenticator->socket, frames, FRAMES, 0);
    bool admitted = count == FRAMES &&
                    zmq_msg_size(&frames[CLIENT_KEY]) == sizeof authenticator->public &&
                    memcmp(zmq_msg_data(&frames[CLIENT_KEY]), authenticator->public,
                           sizeof authenticator->public) == 0;
    if (count >= 0) {
        zmq_send(authenticator->socket, "1.0", 3, ZMQ_SNDMORE);
        zmq_msg_send(&frames[NUMBER], authenticator->socket, ZMQ_SNDMORE);
        zmq_send(authenticator->socket, admitted ? "200" : "400", 3, ZMQ_SNDMORE);
        /* No explanation, user or metadata. */
        for (int left = 2; left >= 0; left--)
            zmq_send(authenticator->socket, "", 0, left ? ZMQ_SNDMORE : 0);
    }
    socket_close_frames(frames, FRAMES);
    return count >= 0;
}

static void *authenticate(void *authenticator)
{
    while (answer_request(authenticator))
        continue;
    return NULL;
}

bool authenticator_open(Authenticator *authenticator, void *context, const Key *key,
                        LoomError *error)
{
    zmq_z85_decode(authenticator->public, key->public);
    authenticator->socket = socket_new(context, ZMQ_REP, error);
    if (authenticator->socket &&
        socket_bind(authenticator->socket, (Address){"inproc://zeromq.zap.01"}, error) &&
        thread_start(&authenticator->thread, authenticate, authenticator, error))
        return true;
    socket_close(authenticator->socket);
    authenticator->socket = NULL;
    return false;
}

void authenticator_close(Authenticator *authenticator)
{
    if (authenticator->socket)
        pthread_join(authenticator->thread, NULL);
    socket_close(authenticator->socket);
    authenticator->socket = NULL;
}
