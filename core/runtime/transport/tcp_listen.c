#include "runtime/transport/tcp_listen.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "base/error.h"
#include "runtime/transport/sockets.h"

EndpointText endpoint_text(Endpoint endpoint)
{
    EndpointText made;
    uint32_t host = endpoint.host;
    snprintf(made.text, sizeof made.text, "%u.%u.%u.%u:%u", host >> 24, host >> 16 & 255,
             host >> 8 & 255, host & 255, endpoint.port);
    return made;
}

static struct sockaddr_in system_address(Endpoint endpoint)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons(endpoint.port),
                                .sin_addr = {htonl(endpoint.host)}};
}

static Endpoint endpoint_of(int descriptor)
{
    struct sockaddr_in address = {0};
    getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    return (Endpoint){ntohl(address.sin_addr.s_addr), ntohs(address.sin_port)};
}

static bool is_own_name(const char *name)
{
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own - 1);
    size_t length = strcspn(own, ".");
    return strcspn(name, ".") == length && strncasecmp(name, own, length) == 0 &&
           strncasecmp(name, "localhost", length) != 0;
}

bool ipv4_resolve(const char *name, uint32_t *host, LoomError *error)
{
    *host = INADDR_LOOPBACK;
    if (!name)
        return true;
    struct addrinfo *found;
    int reason = getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found);
    if (reason)
        return loom_fail(error, "cannot find the host \"%.300s\": %s", name, gai_strerror(reason));
    *host = ntohl(((const struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr);
    freeaddrinfo(found);
    if (*host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET && is_own_name(name))
        *host = INADDR_ANY;
    return true;
}

bool ipv4_route_source(uint32_t host, uint32_t *own, LoomError *error)
{
    struct sockaddr_in address = system_address((Endpoint){host, 1});
    int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool routed =
        (probe >= 0 && connect(probe, (struct sockaddr *)&address, sizeof address) == 0) ||
        fail_errno(error, "cannot reach its host");
    *own = endpoint_of(probe).host;
    if (probe >= 0)
        close(probe);
    return routed;
}

static int listen_at(Endpoint endpoint)
{
    struct sockaddr_in address = system_address(endpoint);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 ||
        (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
         bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
         listen(listener, SOMAXCONN) == 0))
        return listener;
    int reason = errno;
    close(listener);
    errno = reason;
    return -1;
}

int endpoint_listen(Endpoint *endpoint, int last, LoomError *error)
{
    int listener;
    while ((listener = listen_at(*endpoint)) < 0 && errno == EADDRINUSE && endpoint->port < last)
        endpoint->port++;
    if (listener < 0)
        fail_errno(error, "cannot listen at %s", endpoint_text(*endpoint).text);
    else
        *endpoint = endpoint_of(listener);
    return listener;
}

static Address tcp_address(Endpoint endpoint)
{
    Address address;
    snprintf(address.text, sizeof address.text, "tcp://%s", endpoint_text(endpoint).text);
    return address;
}

/* The kernel sizes a TCP connection's buffers better than we could. */
static bool prepare(void *socket, const Key *key, bool binds, LoomError *error)
{
    const int retry_milliseconds = 50;
    return key_secure(key, socket, binds, error) &&
           ((socket_set(socket, ZMQ_SNDBUF, -1) &&
             socket_set(socket, ZMQ_RECONNECT_IVL, retry_milliseconds)) ||
            wire_fail(error, "open a socket"));
}

bool endpoint_serve(void *socket, int *listener, const Key *key, LoomError *error)
{
    bool bound = prepare(socket, key, true, error) &&
                 (socket_set(socket, ZMQ_USE_FD, *listener) || wire_fail(error, "open a socket")) &&
                 socket_bind(socket, tcp_address(endpoint_of(*listener)), error);
    if (bound)
        *listener = -1;
    return bound;
}

void *endpoint_dial(void *context, void *socket, Endpoint endpoint, const Key *key,
                    LoomError *error)
{
    return prepare(socket, key, false, error)
               ? socket_dial(context, socket, tcp_address(endpoint), error)
               : NULL;
}
