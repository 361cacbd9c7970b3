#include "wire.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Each pair has an address of its own, so a connection needs no introduction. */
static struct sockaddr_un address_of(const struct wire *wire, int lower, int higher)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "nccl-standin-%" PRIx64 "-%d-%d",
             wire->id, lower, higher);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void close_socket(int *socket)
{
    if (*socket >= 0)
        close(*socket);
    *socket = -1;
}

void wire_open(struct wire *wire, uint64_t id, int rank, int size)
{
    *wire = (struct wire){.id = id, .rank = rank, .size = size};
    for (int peer = 0; peer < size; peer++) {
        struct sockaddr_un address = address_of(wire, rank, peer);
        int listener = peer > rank ? new_socket() : -1;

        wire->lines[peer] = (struct line){.listener = listener, .socket = -1};
        if (peer > rank && (bind(listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
                            listen(listener, 1) != 0))
            standin_breach("rank %d cannot listen (%m): is it in the communicator twice?", rank);
    }
}

void wire_close(struct wire *wire)
{
    for (int peer = 0; peer < wire->size; peer++) {
        close_socket(&wire->lines[peer].listener);
        close_socket(&wire->lines[peer].socket);
    }
}

bool wire_connect(struct wire *wire)
{
    bool connected = true;

    for (int peer = 0; peer < wire->size; peer++) {
        struct line *line = &wire->lines[peer];

        if (peer == wire->rank || line->socket >= 0)
            continue;
        if (peer > wire->rank) {
            line->socket = accept4(line->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        } else {
            struct sockaddr_un address = address_of(wire, peer, wire->rank);

            line->socket = new_socket();
            if (connect(line->socket, (struct sockaddr *)&address, sizeof(address)) != 0)
                close_socket(&line->socket);
        }
        if (line->socket >= 0)
            close_socket(&line->listener);
        connected &= line->socket >= 0;
    }
    return connected;
}

/* False if the line is broken. */
static bool account(ssize_t length, size_t *left)
{
    if (length > 0)
        *left -= length;
    return length > 0 || (length < 0 && (errno == EAGAIN || errno == EINTR));
}

enum flow wire_pump(struct wire *wire)
{
    bool whole = true;
    bool done = true;

    for (int peer = 0; peer < wire->size; peer++) {
        struct line *line = &wire->lines[peer];

        if (line->out_bytes > 0) {
            ssize_t length = send(line->socket, line->out, line->out_bytes, MSG_NOSIGNAL);

            whole &= account(length, &line->out_bytes);
            line->out += length > 0 ? length : 0;
        }
        if (line->in_bytes > 0) {
            ssize_t length = recv(line->socket, line->in, line->in_bytes, 0);

            whole &= account(length, &line->in_bytes);
            line->in += length > 0 ? length : 0;
        }
        done &= line->out_bytes == 0 && line->in_bytes == 0;
    }
    return !whole ? FLOW_BROKEN : done ? FLOW_DONE : FLOW_WAITING;
}

bool wire_linger(const struct wire *wire)
{
    struct pollfd sockets[MOST_RANKS];

    for (int peer = 0; peer < wire->size; peer++) {
        const struct line *line = &wire->lines[peer];
        short events = (short)((line->out_bytes ? POLLOUT : 0) | (line->in_bytes ? POLLIN : 0));

        sockets[peer] = (struct pollfd){events ? line->socket : -1, events, 0};
    }
    return poll(sockets, wire->size, 2) > 0;
}
