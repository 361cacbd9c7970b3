/* Rank 0 is the server of the bootstrap. It polls many connections at once, so that a silent client
 * holds up nobody. */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bootstrap.h"

/* When all slots are taken the oldest connection is dropped, and its rank connects again. */
enum {
    SLOTS = 128
};

struct client {
    uint64_t challenge;
    struct request request;
    size_t received;
};

struct server {
    const struct bootstrap *bootstrap;
    const void *id;
    struct pollfd sockets[SLOTS + MOST_ADDRESSES]; /* the clients', then the listeners */
    struct client clients[SLOTS];
    int listeners;
    int next_slot;
    int missing;
    int strangers;
    bool arrived[];
};

static int listen_at(struct address address, bool everywhere)
{
    int listener = socket(address.socket.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int on = 1;
    int cause;

    if (listener < 0)
        return -1;
    if (everywhere && address.socket.ss_family == AF_INET)
        ((struct sockaddr_in *)&address.socket)->sin_addr.s_addr = htonl(INADDR_ANY);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    if (bind(listener, (struct sockaddr *)&address.socket, address.length) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

static rankfit_status open_listeners(struct server *server, struct failure *failure)
{
    const struct bootstrap *bootstrap = server->bootstrap;
    int cause = 0;

    for (int i = 0; i < bootstrap->address_count; i++) {
        int listener = listen_at(bootstrap->addresses[i], bootstrap->listen_everywhere);

        if (listener >= 0)
            server->sockets[SLOTS + server->listeners++] = (struct pollfd){listener, POLLIN, 0};
        else if (cause != EADDRINUSE)
            cause = errno;
    }
    if (server->listeners > 0)
        return RANKFIT_OK;
    return fail(failure, RANKFIT_ERROR_SETUP, "cannot listen on %s (%s); %s",
                bootstrap->description, strerror(cause),
                cause == EADDRINUSE ? "choose another MASTER_PORT"
                                    : "MASTER_ADDR must be an address of rank 0's host");
}

static void close_slot(struct server *server, int slot)
{
    if (server->sockets[slot].fd >= 0)
        close(server->sockets[slot].fd);
    server->sockets[slot] = (struct pollfd){.fd = -1};
}

static void accept_client(struct server *server, int listener)
{
    struct greeting greeting = {.challenge = new_challenge()};
    int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    int slot = server->next_slot;

    if (client < 0)
        return;
    close_slot(server, slot);
    server->next_slot = (slot + 1) % SLOTS;
    server->sockets[slot] = (struct pollfd){client, POLLIN, 0};
    server->clients[slot] = (struct client){.challenge = greeting.challenge};
    memcpy(greeting.magic, BOOTSTRAP_MAGIC, sizeof(greeting.magic));
    if (send(client, &greeting, sizeof(greeting), MSG_NOSIGNAL) != sizeof(greeting))
        close_slot(server, slot);
}

static enum reply_result check_request(const struct server *server, int slot)
{
    const struct request *request = &server->clients[slot].request;
    int size = server->bootstrap->launch->size;

    if (request->challenge != server->clients[slot].challenge ||
        request->signature != SIGNATURE(server->bootstrap, request) ||
        !may_be_same_user(server->sockets[slot].fd))
        return REPLY_STRANGER;
    if (request->size != size || request->rank < 0 || request->rank >= size)
        return REPLY_OTHER_SIZE;
    return server->arrived[request->rank] ? REPLY_RANK_TAKEN : REPLY_ACCEPTED;
}

static void send_reply(struct server *server, int slot)
{
    const struct request *request = &server->clients[slot].request;
    struct reply reply = {.result = check_request(server, slot)};

    if (reply.result == REPLY_ACCEPTED)
        memcpy(reply.id, server->id, sizeof(reply.id));
    if (reply.result == REPLY_STRANGER) {
        server->strangers++;
    } else {
        reply.challenge = request->own_challenge;
        reply.size = server->bootstrap->launch->size;
        reply.signature = SIGNATURE(server->bootstrap, &reply);
    }
    if (send(server->sockets[slot].fd, &reply, sizeof(reply), MSG_NOSIGNAL) == sizeof(reply) &&
        reply.result == REPLY_ACCEPTED) {
        server->arrived[request->rank] = true;
        server->missing--;
    }
    close_slot(server, slot);
}

static void read_request(struct server *server, int slot)
{
    struct client *client = &server->clients[slot];
    ssize_t length = recv(server->sockets[slot].fd, (char *)&client->request + client->received,
                          sizeof(client->request) - client->received, 0);

    if (length > 0)
        client->received += length;
    else if (length == 0 || (errno != EAGAIN && errno != EINTR))
        close_slot(server, slot);
    if (client->received == sizeof(client->request))
        send_reply(server, slot);
}

static rankfit_status report_missing(const struct server *server, struct failure *failure)
{
    const struct launch *launch = server->bootstrap->launch;
    int first = 0;

    while (server->arrived[first])
        first++;
    return fail(failure, RANKFIT_ERROR_TIMEOUT,
                "%d of %d ranks, rank %d among them, did not come to %s in %g s, and %d of another "
                "job or user were turned away; check that all started, with the same MASTER_ADDR, "
                "MASTER_PORT and RANKFIT_RENDEZVOUS_SECRET",
                server->missing, launch->size, first, server->bootstrap->description,
                in_seconds(launch->timeout), server->strangers);
}

static rankfit_status serve(struct server *server, struct failure *failure)
{
    while (server->missing > 0) {
        int timeout = milliseconds_left(server->bootstrap);

        if (timeout == 0)
            return report_missing(server, failure);
        if (poll(server->sockets, SLOTS + server->listeners, timeout) <= 0)
            continue;
        for (int slot = 0; slot < SLOTS; slot++)
            if (server->sockets[slot].revents)
                read_request(server, slot);
        for (int i = SLOTS; i < SLOTS + server->listeners; i++)
            if (server->sockets[i].revents)
                accept_client(server, server->sockets[i].fd);
    }
    return RANKFIT_OK;
}

rankfit_status bootstrap_server(const struct bootstrap *bootstrap, const void *id,
                                struct failure *failure)
{
    struct server *server = calloc(1, sizeof(*server) + bootstrap->launch->size * sizeof(bool));
    rankfit_status status;

    if (!server)
        return fail(failure, RANKFIT_ERROR_MEMORY, "out of memory");
    server->bootstrap = bootstrap;
    server->id = id;
    server->arrived[0] = true;
    server->missing = bootstrap->launch->size - 1;
    for (int slot = 0; slot < SLOTS; slot++)
        server->sockets[slot].fd = -1;
    status = open_listeners(server, failure);
    if (!status)
        status = serve(server, failure);
    for (int i = 0; i < SLOTS + server->listeners; i++)
        close_slot(server, i);
    free(server);
    return status;
}
