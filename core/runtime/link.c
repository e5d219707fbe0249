#include "runtime/link.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/error.h"

enum {
    SCHEME_LETTERS = 6,
    /* A program that sends past its credits is held up, rather than fill our memory. */
    MOST_QUEUED = 16,
    UNANSWERED_PROBES = 7, /* one a second, of a host that may have gone */
    LAST_ANSWER_MILLISECONDS = 1000,
    /* Longer than between two looks, so that a successor is not taken for the same program. */
    RETRY_MILLISECONDS = 200,
    HINT_SECONDS = 3,
};

static const double look_seconds = 0.1; /* between looks at whether the program is still there */

/* ---- Opening ---- */

static bool has_scheme(const char *address, const char *scheme)
{
    return strncmp(address, scheme, SCHEME_LETTERS) == 0;
}

/* Only a numeric address counts, since a name may lead anywhere. */
static bool is_loopback(const char *address)
{
    const char *host = address + SCHEME_LETTERS, *colon = strrchr(host, ':');
    char text[sizeof(Address)];
    snprintf(text, sizeof text, "%.*s", colon ? (int)(colon - host) : 0, host);
    struct in_addr parsed;
    return inet_pton(AF_INET, text, &parsed) == 1 &&
           ntohl(parsed.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool secure(Link *link, const LinkOptions *options, LoomError *error)
{
    bool local = has_scheme(options->address, "ipc://") || is_loopback(options->address);
    if (local && !options->key)
        return true;
    Key key;
    if (!key_file_read(&key, options->key, error))
        return local ? false : loom_fail_in(error, "any address but 127.0.0.1 needs a key");
    return (!options->binds ||
            authenticator_open(&link->authenticator, link->context, &key, error)) &&
           key_secure(&key, link->wire.socket, options->binds, error);
}

/* From then on the socket can be written to just while the program is connected. */
static bool follow_connection(void *socket, LoomError *error)
{
    return (socket_set(socket, ZMQ_IMMEDIATE, 1) && socket_set(socket, ZMQ_SNDTIMEO, 0) &&
            socket_set(socket, ZMQ_RCVHWM, MOST_QUEUED) &&
            socket_set(socket, ZMQ_RECONNECT_IVL, RETRY_MILLISECONDS) &&
            socket_set(socket, ZMQ_TCP_KEEPALIVE, 1) &&
            socket_set(socket, ZMQ_TCP_KEEPALIVE_IDLE, 1) &&
            socket_set(socket, ZMQ_TCP_KEEPALIVE_INTVL, 1) &&
            socket_set(socket, ZMQ_TCP_KEEPALIVE_CNT, UNANSWERED_PROBES)) ||
           wire_fail(error, "open a socket");
}

/* A socket of another type is turned away, in a way that tells, before the listener hears of it. */
static bool is_listened_at(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%.*s", (int)sizeof address.sun_path - 1,
             path);
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool listened = connect(probe, (const struct sockaddr *)&address, sizeof address) == 0 ||
                    errno == EPROTOTYPE;
    close(probe);
    return listened;
}

/* ZeroMQ would replace any file at the path, and let in whoever the umask does. */
static bool bind_file(Link *link, Address address, const char *path, LoomError *error)
{
    struct stat status;
    if (*path == '@' || *path == '*')
        return loom_fail(error, "expected the path of a file, which others can be kept from");
    if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
        return loom_fail(error, "the socket would replace a file");
    if (is_listened_at(path))
        return loom_fail(error, "another program already listens there; only one end may bind");
    if (!socket_bind(link->wire.socket, address, error))
        return false;
    link->socket_file = path;
    return chmod(path, S_IRUSR | S_IWUSR) == 0 || fail_errno(error, "cannot make it private");
}

static bool attach(Link *link, const LinkOptions *options, LoomError *error)
{
    Address address;
    bool is_file = has_scheme(options->address, "ipc://");
    if ((!is_file && !has_scheme(options->address, "tcp://")) ||
        strlen(options->address) >= sizeof address.text)
        return loom_fail(error, "expected a short ipc://PATH or tcp://HOST:PORT");
    snprintf(address.text, sizeof address.text, "%s", options->address);
    if (!secure(link, options, error) ||
        (link->lifeline < 0 && !follow_connection(link->wire.socket, error)))
        return false;
    if (options->binds && is_file)
        return bind_file(link, address, options->address + SCHEME_LETTERS, error);
    return (options->binds ? socket_bind : socket_connect)(link->wire.socket, address, error);
}

bool link_open(Link *link, LoomNode *node, const LinkOptions *options, int lifeline,
               LoomError *error)
{
    *link = (Link){.node = node,
                   .address = options->address,
                   .context = context_new(true, error),
                   .lifeline = options->parent ? STDIN_FILENO : lifeline};
    if (!link->context)
        return false;
    link->wire.passing = options->memory ? PASS_SLOT : PASS_COPY;
    if (options->memory && !(link->wire.memory = shared_memory_adopt((int)options->memory, error)))
        return false;
    link->wire.socket = socket_new(link->context, ZMQ_PAIR, error);
    return link->wire.socket &&
           (attach(link, options, error) || loom_fail_in(error, "%.200s", options->address));
}

void link_close(Link *link)
{
    socket_close(link->wire.socket);
    shared_memory_free(link->wire.memory);
    if (link->context)
        zmq_ctx_shutdown(link->context);
    authenticator_close(&link->authenticator);
    context_close(link->context);
    if (link->socket_file)
        unlink(link->socket_file);
    *link = (Link){0};
}

/* ---- Waiting ---- */

/* Sleeps until the socket has one of these events, the lifeline or the bell sounds, or a time. */
static void sleep_on(Link *link, short events, double until)
{
    zmq_pollitem_t items[3] = {{.socket = link->wire.socket, .events = events}};
    int count = 1, bell = interruption_bell();
    if (link->lifeline >= 0)
        items[count++] = (zmq_pollitem_t){.fd = link->lifeline, .events = ZMQ_POLLIN};
    else
        until = fmin(until, clock_seconds() + look_seconds);
    if (bell >= 0)
        items[count++] = (zmq_pollitem_t){.fd = bell, .events = ZMQ_POLLIN};
    long milliseconds = isinf(until) ? -1 : lrint(ceil(1e3 * fmax(until - clock_seconds(), 0)));
    Cores *paused = cores_pause();
    zmq_poll(items, count, milliseconds);
    if (link->idler.call)
        *link->idler.woken = clock_seconds();
    cores_resume(paused);
    link->gone = link->lifeline >= 0 && items[1].revents;
    link->interrupted = bell >= 0 && items[count - 1].revents;
}

/* A wrong address or key looks just like a program that is late. */
static void hint_if_alone(Link *link)
{
    if (link->met || link->lifeline >= 0)
        return;
    if (link->hint_due == 0)
        link->hint_due = clock_seconds() + HINT_SECONDS;
    if (clock_seconds() < link->hint_due)
        return;
    link->hint_due = INFINITY;
    loom_note(link->node,
              "still waiting for the other program at %s; one end must bind, and both need the "
              "same key if there is one",
              link->address);
}

static bool await_event(Link *link, short event, LoomError *error)
{
    for (;;) {
        int events = 0;
        size_t size = sizeof events;
        if (zmq_getsockopt(link->wire.socket, ZMQ_EVENTS, &events, &size) != 0 && errno != EINTR)
            return wire_fail(error, "receive");
        link->met |= events != 0;
        if (events & event)
            return true;
        if (link->interrupted)
            return loom_fail(error, "the run was interrupted");
        link->gone |= link->lifeline < 0 && link->met && !(events & ZMQ_POLLOUT);
        if (link->gone)
            return loom_fail(error, "the other program has gone before the end of the stream");
        hint_if_alone(link);
        double until = link->idler.call ? link->idler.call(link->idler.owner) : INFINITY;
        if (until == IDLER_GIVES_UP)
            return wire_fail_stopping(error);
        sleep_on(link, event, until);
    }
}

bool link_await_program(Link *link, LoomError *error)
{
    return await_event(link, ZMQ_POLLOUT, error);
}

bool link_receive(Link *link, Envelope *envelope, LoomError *error)
{
    return await_event(link, ZMQ_POLLIN, error) && wire_receive(&link->wire, envelope, error);
}

bool link_expect(Link *link, WireType type, LoomError *error)
{
    Envelope envelope = {0};
    return link_receive(link, &envelope, error) &&
           ((envelope.type == type && !envelope.frames) ||
            loom_fail(error, "a packet of type %d came in place of %d", envelope.type, type));
}

void link_answer(Link *link, WireType type)
{
    LoomError ignored;
    if (type == WIRE_END)
        socket_set(link->wire.socket, ZMQ_LINGER, LAST_ANSWER_MILLISECONDS);
    wire_send(&link->wire, (Envelope){.type = type}, NULL, 0, &ignored);
}
