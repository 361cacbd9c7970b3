/* Rank 0's side of the rendezvous. It serves many at once, so a silent caller holds up nobody. */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "meeting.h"

/* When all are taken the oldest is dropped; a rank that is dropped calls again. */
enum {
    SEATS = 128
};

struct visitor {
    uint64_t challenge;
    struct introduction introduction;
    size_t received;
};

struct host {
    const struct meeting *meeting;
    const void *payload;
    struct pollfd sockets[SEATS + MOST_ADDRESSES]; /* the visitors', then the listeners */
    struct visitor visitors[SEATS];
    int listeners;
    int next_seat;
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

static rankfit_status open_doors(struct host *host, struct failure *failure)
{
    const struct meeting *meeting = host->meeting;
    int cause = 0;

    for (int i = 0; i < meeting->address_count; i++) {
        int listener = listen_at(meeting->addresses[i], meeting->listen_everywhere);

        if (listener >= 0)
            host->sockets[SEATS + host->listeners++] = (struct pollfd){listener, POLLIN, 0};
        else if (cause != EADDRINUSE)
            cause = errno;
    }
    if (host->listeners > 0)
        return RANKFIT_OK;
    return fail(failure, RANKFIT_ERROR_SETUP, "cannot listen on %s (%s); %s", meeting->place,
                strerror(cause),
                cause == EADDRINUSE ? "choose another MASTER_PORT"
                                    : "MASTER_ADDR must be an address of rank 0's host");
}

static void dismiss(struct host *host, int seat)
{
    if (host->sockets[seat].fd >= 0)
        close(host->sockets[seat].fd);
    host->sockets[seat] = (struct pollfd){.fd = -1};
}

static void greet(struct host *host, int listener)
{
    struct greeting greeting = {.challenge = new_challenge()};
    int visitor = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    int seat = host->next_seat;

    if (visitor < 0)
        return;
    dismiss(host, seat);
    host->next_seat = (seat + 1) % SEATS;
    host->sockets[seat] = (struct pollfd){visitor, POLLIN, 0};
    host->visitors[seat] = (struct visitor){.challenge = greeting.challenge};
    memcpy(greeting.magic, MEETING_MAGIC, sizeof(greeting.magic));
    if (send(visitor, &greeting, sizeof(greeting), MSG_NOSIGNAL) != sizeof(greeting))
        dismiss(host, seat);
}

static enum verdict judge(const struct host *host, int seat)
{
    const struct introduction *introduction = &host->visitors[seat].introduction;
    int size = host->meeting->launch->size;

    if (introduction->challenge != host->visitors[seat].challenge ||
        introduction->signature != SIGNATURE(host->meeting, introduction) ||
        !may_be_same_user(host->sockets[seat].fd))
        return VERDICT_STRANGER;
    if (introduction->size != size || introduction->rank < 0 || introduction->rank >= size)
        return VERDICT_OTHER_SIZE;
    return host->arrived[introduction->rank] ? VERDICT_RANK_TAKEN : VERDICT_WELCOME;
}

static void answer_visitor(struct host *host, int seat)
{
    const struct introduction *introduction = &host->visitors[seat].introduction;
    struct answer answer = {.verdict = judge(host, seat)};

    if (answer.verdict == VERDICT_WELCOME)
        memcpy(answer.payload, host->payload, sizeof(answer.payload));
    if (answer.verdict == VERDICT_STRANGER) {
        host->strangers++;
    } else {
        answer.challenge = introduction->own_challenge;
        answer.size = host->meeting->launch->size;
        answer.signature = SIGNATURE(host->meeting, &answer);
    }
    if (send(host->sockets[seat].fd, &answer, sizeof(answer), MSG_NOSIGNAL) == sizeof(answer) &&
        answer.verdict == VERDICT_WELCOME) {
        host->arrived[introduction->rank] = true;
        host->missing--;
    }
    dismiss(host, seat);
}

static void hear(struct host *host, int seat)
{
    struct visitor *visitor = &host->visitors[seat];
    ssize_t length =
        recv(host->sockets[seat].fd, (char *)&visitor->introduction + visitor->received,
             sizeof(visitor->introduction) - visitor->received, 0);

    if (length > 0)
        visitor->received += length;
    else if (length == 0 || (errno != EAGAIN && errno != EINTR))
        dismiss(host, seat);
    if (visitor->received == sizeof(visitor->introduction))
        answer_visitor(host, seat);
}

static rankfit_status report_missing(const struct host *host, struct failure *failure)
{
    const struct launch *launch = host->meeting->launch;
    int first = 0;

    while (host->arrived[first])
        first++;
    return fail(failure, RANKFIT_ERROR_TIMEOUT,
                "%d of %d ranks, rank %d among them, did not come to %s in %g s, and %d of another "
                "job or user were turned away; check that all started, with the same MASTER_ADDR, "
                "MASTER_PORT and RANKFIT_RENDEZVOUS_SECRET",
                host->missing, launch->size, first, host->meeting->place,
                in_seconds(launch->timeout), host->strangers);
}

static rankfit_status serve(struct host *host, struct failure *failure)
{
    while (host->missing > 0) {
        int patience = milliseconds_left(host->meeting);

        if (patience == 0)
            return report_missing(host, failure);
        if (poll(host->sockets, SEATS + host->listeners, patience) <= 0)
            continue;
        for (int seat = 0; seat < SEATS; seat++)
            if (host->sockets[seat].revents)
                hear(host, seat);
        for (int i = SEATS; i < SEATS + host->listeners; i++)
            if (host->sockets[i].revents)
                greet(host, host->sockets[i].fd);
    }
    return RANKFIT_OK;
}

rankfit_status host_meeting(const struct meeting *meeting, const void *payload,
                            struct failure *failure)
{
    struct host *host = calloc(1, sizeof(*host) + meeting->launch->size * sizeof(bool));
    rankfit_status status;

    if (!host)
        return fail(failure, RANKFIT_ERROR_MEMORY, "out of memory");
    host->meeting = meeting;
    host->payload = payload;
    host->arrived[0] = true;
    host->missing = meeting->launch->size - 1;
    for (int seat = 0; seat < SEATS; seat++)
        host->sockets[seat].fd = -1;
    status = open_doors(host, failure);
    if (!status)
        status = serve(host, failure);
    for (int i = 0; i < SEATS + host->listeners; i++)
        dismiss(host, i);
    free(host);
    return status;
}
