#include "formats/camera_socket.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/error.h"

#define TCP_PREFIX "tcp://"
#define UDP_PREFIX "udp://"

enum {
    CONNECT_SECONDS = 5,
    /* A silent camera is no fault, so the kernel asks each second whether its host is there. */
    UNANSWERED_PROBES = 7,
    /* Datagrams that find no room are lost. The system may grant less. */
    RECEIVING_BYTES = 16 << 20,
};

static bool is_tcp(const char *path)
{
    return strncmp(path, TCP_PREFIX, strlen(TCP_PREFIX)) == 0;
}

bool camera_socket_is_udp(const char *path)
{
    return strncmp(path, UDP_PREFIX, strlen(UDP_PREFIX)) == 0;
}

bool camera_socket_is_named(const char *path)
{
    struct stat status;
    return is_tcp(path) || camera_socket_is_udp(path) ||
           (stat(path, &status) == 0 && S_ISSOCK(status.st_mode));
}

static bool set_number(int descriptor, int level, int option, int value)
{
    return setsockopt(descriptor, level, option, &value, sizeof value) == 0;
}

static bool keep_alive(int descriptor)
{
    return set_number(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1) &&
           set_number(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, 1) &&
           set_number(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, 1) &&
           set_number(descriptor, IPPROTO_TCP, TCP_KEEPCNT, UNANSWERED_PROBES);
}

static int connect_to(const struct sockaddr *address, socklen_t length, LoomError *error)
{
    const struct timeval patience = {.tv_sec = CONNECT_SECONDS};
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor >= 0 &&
        setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        (address->sa_family == AF_UNIX || keep_alive(descriptor)) &&
        connect(descriptor, address, length) == 0)
        return descriptor;
    if (errno == EINPROGRESS)
        errno = ETIMEDOUT;
    fail_errno(error, "cannot connect");
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

static int bind_to(const struct sockaddr *address, socklen_t length, LoomError *error)
{
    int descriptor = socket(address->sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor >= 0 && set_number(descriptor, SOL_SOCKET, SO_RCVBUF, RECEIVING_BYTES) &&
        bind(descriptor, address, length) == 0)
        return descriptor;
    fail_errno(error, "cannot listen there");
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

int64_t camera_socket_losses(int descriptor)
{
    uint32_t counts[SK_MEMINFO_VARS] = {0};
    getsockopt(descriptor, SOL_SOCKET, SO_MEMINFO, counts, &(socklen_t){sizeof counts});
    return counts[SK_MEMINFO_DROPS];
}

static int connect_local(const char *path, LoomError *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) {
        loom_fail(error, "a socket's path may have %zu bytes", sizeof address.sun_path - 1);
        return -1;
    }
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return connect_to((const struct sockaddr *)&address, sizeof address, error);
}

static bool resolve(const char *place, struct addrinfo **found, LoomError *error)
{
    const char *colon = strrchr(place, ':');
    char *rest = NULL;
    long port = colon ? strtol(colon + 1, &rest, 10) : 0;
    if (!colon || colon == place || *rest || port < 1 || port > UINT16_MAX)
        return loom_fail(error, "expected HOST:PORT, with a port from 1 to 65535");
    int brackets = *place == '[' && colon[-1] == ']';
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", (int)(colon - place) - 2 * brackets, place + brackets);
    int status =
        getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, found);
    return !status || loom_fail(error, "cannot find the host: %s", gai_strerror(status));
}

static int open_network(const char *place, bool udp, LoomError *error)
{
    struct addrinfo *found = NULL;
    if (!resolve(place, &found, error))
        return -1;
    int descriptor = -1;
    for (const struct addrinfo *next = found; next && descriptor < 0; next = next->ai_next)
        descriptor = (udp ? bind_to : connect_to)(next->ai_addr, next->ai_addrlen, error);
    freeaddrinfo(found);
    return descriptor;
}

int camera_socket_connect(const char *path, LoomError *error)
{
    Cores *paused = cores_pause();
    bool udp = camera_socket_is_udp(path);
    int descriptor = udp || is_tcp(path) ? open_network(path + strlen(TCP_PREFIX), udp, error)
                                         : connect_local(path, error);
    cores_resume(paused);
    return descriptor;
}
