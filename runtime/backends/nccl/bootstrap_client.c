/* Every rank but 0 is a client of the bootstrap. It tries to connect until the server is there. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "bootstrap.h"

#define RETRY_AFTER (20 * MILLISECOND)
/* An address that drops packets must leave time to try the host's others. */
#define CONNECT_TIMEOUT (3 * SECOND)

/* In this file, false comes with the cause in errno. */
static bool wait_for(const struct bootstrap *bootstrap, int socket, short event, nanoseconds until)
{
    struct pollfd polled = {socket, event, 0};

    while (clock_now() < until && clock_now() < bootstrap->deadline)
        if (poll(&polled, 1, milliseconds_left(bootstrap)) > 0)
            return true;
    errno = ETIMEDOUT;
    return false;
}

static bool connect_to(const struct bootstrap *bootstrap, int socket, const struct address *address)
{
    int cause = 0;
    socklen_t length = sizeof(cause);

    if (connect(socket, (const struct sockaddr *)&address->socket, address->length) == 0)
        return true;
    if (errno != EINPROGRESS ||
        !wait_for(bootstrap, socket, POLLOUT, clock_now() + CONNECT_TIMEOUT))
        return false;
    getsockopt(socket, SOL_SOCKET, SO_ERROR, &cause, &length);
    errno = cause;
    return cause == 0;
}

/* Connecting to a free port in the kernel's ephemeral range can connect a socket to itself. */
static bool reached_itself(int socket)
{
    struct address own = {.length = sizeof(own.socket)};
    struct address peer = {.length = sizeof(peer.socket)};

    getsockname(socket, (struct sockaddr *)&own.socket, &own.length);
    getpeername(socket, (struct sockaddr *)&peer.socket, &peer.length);
    errno = ECONNREFUSED;
    return own.length == peer.length && memcmp(&own.socket, &peer.socket, own.length) == 0;
}

static bool receive_all(const struct bootstrap *bootstrap, int socket, void *message, size_t bytes)
{
    for (size_t received = 0; received < bytes;) {
        ssize_t length;

        if (!wait_for(bootstrap, socket, POLLIN, bootstrap->deadline))
            return false;
        length = recv(socket, (char *)message + received, bytes - received, 0);
        if (length == 0)
            errno = ECONNRESET;
        if (length > 0)
            received += length;
        else if (errno != EAGAIN && errno != EINTR)
            return false;
    }
    return true;
}

/* Anything but a signed reply from this world's rank 0 counts as REPLY_STRANGER. */
static bool handshake(const struct bootstrap *bootstrap, int socket, struct reply *reply)
{
    struct request request = {
        .own_challenge = new_challenge(),
        .rank = bootstrap->launch->rank,
        .size = bootstrap->launch->size,
    };
    struct greeting greeting;

    if (!receive_all(bootstrap, socket, &greeting, sizeof(greeting)))
        return false;
    reply->result = REPLY_STRANGER;
    if (memcmp(greeting.magic, BOOTSTRAP_MAGIC, sizeof(greeting.magic)) != 0 ||
        !may_be_same_user(socket))
        return true;
    request.challenge = greeting.challenge;
    request.signature = SIGNATURE(bootstrap, &request);
    if (send(socket, &request, sizeof(request), MSG_NOSIGNAL) != sizeof(request) ||
        !receive_all(bootstrap, socket, reply, sizeof(*reply)))
        return false;
    if (reply->challenge != request.own_challenge ||
        reply->signature != SIGNATURE(bootstrap, reply))
        reply->result = REPLY_STRANGER;
    return true;
}

static bool try_address(const struct bootstrap *bootstrap, const struct address *address,
                        struct reply *reply)
{
    int descriptor =
        socket(address->socket.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool answered;
    int cause;

    if (descriptor < 0)
        return false;
    answered = connect_to(bootstrap, descriptor, address) && !reached_itself(descriptor) &&
               handshake(bootstrap, descriptor, reply);
    cause = errno;
    close(descriptor);
    errno = cause;
    return answered;
}

static rankfit_status take_reply(const struct bootstrap *bootstrap, const struct reply *reply,
                                 void *id, struct failure *failure)
{
    switch (reply->result) {
    case REPLY_ACCEPTED:
        memcpy(id, reply->id, sizeof(reply->id));
        return RANKFIT_OK;
    case REPLY_OTHER_SIZE:
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "%s is %d here, but %d on rank 0; give all ranks the same",
                    bootstrap->launch->size_source, bootstrap->launch->size, reply->size);
    case REPLY_RANK_TAKEN:
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "another process has joined as rank %d; give each its own RANK",
                    bootstrap->launch->rank);
    default:
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "%s belongs to another job or user; choose another MASTER_PORT, and give all "
                    "ranks the same RANKFIT_RENDEZVOUS_SECRET",
                    bootstrap->description);
    }
}

rankfit_status bootstrap_client(const struct bootstrap *bootstrap, void *id,
                                struct failure *failure)
{
    struct reply reply;
    int cause = ETIMEDOUT;

    while (clock_now() < bootstrap->deadline) {
        for (int i = 0; i < bootstrap->address_count; i++) {
            if (try_address(bootstrap, &bootstrap->addresses[i], &reply))
                return take_reply(bootstrap, &reply, id, failure);
            cause = errno;
        }
        sleep_for(RETRY_AFTER);
    }
    return fail(failure, RANKFIT_ERROR_TIMEOUT,
                "rank 0 did not answer at %s in %g s (%s); check that it started, with the same "
                "MASTER_ADDR, MASTER_PORT and RANKFIT_RENDEZVOUS_SECRET",
                bootstrap->description, in_seconds(bootstrap->launch->timeout), strerror(cause));
}
