#include "runtime/live/external_peer.h"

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

static bool secure(ExternalPeer *peer, const PeerOptions *options, LoomError *error)
{
    bool local = has_scheme(options->address, "ipc://") || is_loopback(options->address);
    if (local && !options->key)
        return true;
    Key key;
    if (!key_file_read(&key, options->key, error))
        return local ? false : loom_fail_in(error, "any address but 127.0.0.1 needs a key");
    return (!options->binds ||
            authenticator_open(&peer->authenticator, peer->context, &key, error)) &&
           key_secure(&key, peer->wire.socket, options->binds, error);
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
static bool bind_file(ExternalPeer *peer, Address address, const char *path, LoomError *error)
{
    struct stat status;
    if (*path == '@' || *path == '*')
        return loom_fail(error, "expected the path of a file, which others can be kept from");
    if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
        return loom_fail(error, "the socket would replace a file");
    if (is_listened_at(path))
        return loom_fail(error, "another program already listens there; only one end may bind");
    if (!socket_bind(peer->wire.socket, address, error))
        return false;
    peer->socket_file = path;
    return chmod(path, S_IRUSR | S_IWUSR) == 0 || fail_errno(error, "cannot make it private");
}

static bool attach(ExternalPeer *peer, const PeerOptions *options, LoomError *error)
{
    Address address;
    bool is_file = has_scheme(options->address, "ipc://");
    if ((!is_file && !has_scheme(options->address, "tcp://")) ||
        strlen(options->address) >= sizeof address.text)
        return loom_fail(error, "expected a short ipc://PATH or tcp://HOST:PORT");
    snprintf(address.text, sizeof address.text, "%s", options->address);
    if (!secure(peer, options, error) ||
        (peer->lifeline < 0 && !follow_connection(peer->wire.socket, error)))
        return false;
    if (options->binds && is_file)
        return bind_file(peer, address, options->address + SCHEME_LETTERS, error);
    return (options->binds ? socket_bind : socket_connect)(peer->wire.socket, address, error);
}

bool peer_open(ExternalPeer *peer, LoomNode *node, const PeerOptions *options, int lifeline,
               LoomError *error)
{
    *peer = (ExternalPeer){.node = node,
                           .address = options->address,
                           .context = context_new(true, error),
                           .lifeline = options->parent ? STDIN_FILENO : lifeline};
    if (!peer->context)
        return false;
    peer->wire.passing = options->memory ? PASS_SLOT : PASS_COPY;
    if (options->memory && !(peer->wire.memory = shared_memory_adopt((int)options->memory, error)))
        return false;
    peer->wire.socket = socket_new(peer->context, ZMQ_PAIR, error);
    return peer->wire.socket &&
           (attach(peer, options, error) || loom_fail_in(error, "%.200s", options->address));
}

void peer_close(ExternalPeer *peer)
{
    socket_close(peer->wire.socket);
    shared_memory_free(peer->wire.memory);
    if (peer->context)
        zmq_ctx_shutdown(peer->context);
    authenticator_close(&peer->authenticator);
    context_close(peer->context);
    if (peer->socket_file)
        unlink(peer->socket_file);
    *peer = (ExternalPeer){0};
}

/* ---- Waiting ---- */

/* Sleeps until the socket has one of these events, the lifeline or an interrupt does, or a time. */
static void sleep_on(ExternalPeer *peer, short events, double until)
{
    zmq_pollitem_t items[3] = {{.socket = peer->wire.socket, .events = events}};
    int count = 1, interrupt = interruption_event();
    if (peer->lifeline >= 0)
        items[count++] = (zmq_pollitem_t){.fd = peer->lifeline, .events = ZMQ_POLLIN};
    else
        until = fmin(until, clock_seconds() + look_seconds);
    if (interrupt >= 0)
        items[count++] = (zmq_pollitem_t){.fd = interrupt, .events = ZMQ_POLLIN};
    long milliseconds = isinf(until) ? -1 : lrint(ceil(1e3 * fmax(until - clock_seconds(), 0)));
    Cores *paused = cores_pause();
    zmq_poll(items, count, milliseconds);
    if (peer->idler.call)
        *peer->idler.woken = clock_seconds();
    cores_resume(paused);
    peer->gone = peer->lifeline >= 0 && items[1].revents;
    peer->interrupted = interrupt >= 0 && items[count - 1].revents;
}

/* A wrong address or key looks just like a program that is late. */
static void hint_if_alone(ExternalPeer *peer)
{
    if (peer->met || peer->lifeline >= 0)
        return;
    if (peer->hint_due == 0)
        peer->hint_due = clock_seconds() + HINT_SECONDS;
    if (clock_seconds() < peer->hint_due)
        return;
    peer->hint_due = INFINITY;
    loom_note(peer->node,
              "still waiting for the other program at %s; one end must bind, and both need the "
              "same key if there is one",
              peer->address);
}

static bool await_event(ExternalPeer *peer, short event, LoomError *error)
{
    for (;;) {
        int events = 0;
        size_t size = sizeof events;
        if (zmq_getsockopt(peer->wire.socket, ZMQ_EVENTS, &events, &size) != 0 && errno != EINTR)
            return wire_fail(error, "receive");
        peer->met |= events != 0;
        if (events & event)
            return true;
        if (peer->interrupted)
            return loom_fail(error, "the run was interrupted");
        peer->gone |= peer->lifeline < 0 && peer->met && !(events & ZMQ_POLLOUT);
        if (peer->gone)
            return loom_fail(error, "the other program has gone before the end of the stream");
        hint_if_alone(peer);
        double until = peer->idler.call ? peer->idler.call(peer->idler.owner) : INFINITY;
        if (until == IDLER_GIVES_UP)
            return wire_fail_stopping(error);
        sleep_on(peer, event, until);
    }
}

bool peer_await(ExternalPeer *peer, LoomError *error)
{
    return await_event(peer, ZMQ_POLLOUT, error);
}

bool peer_receive(ExternalPeer *peer, Envelope *envelope, LoomError *error)
{
    return await_event(peer, ZMQ_POLLIN, error) && wire_receive(&peer->wire, envelope, error);
}

bool peer_expect(ExternalPeer *peer, WireType type, LoomError *error)
{
    Envelope envelope = {0};
    return peer_receive(peer, &envelope, error) &&
           ((envelope.type == type && !envelope.frames) ||
            loom_fail(error, "a packet of type %d came in place of %d", envelope.type, type));
}

void peer_answer(ExternalPeer *peer, WireType type)
{
    LoomError ignored;
    if (type == WIRE_END)
        socket_set(peer->wire.socket, ZMQ_LINGER, LAST_ANSWER_MILLISECONDS);
    wire_send(&peer->wire, (Envelope){.type = type}, NULL, 0, &ignored);
}
