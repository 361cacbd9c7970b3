/* The other ranks' side of the rendezvous. They call until rank 0 is there. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "meeting.h"

#define REDIAL_AFTER (20 * MILLISECOND)
/* An address that drops packets must leave time to try the host's others. */
#define CONNECT_PATIENCE (3 * SECOND)

/* In this file, false comes with the cause in errno. */
static bool wait_for(const struct meeting *meeting, int socket, short event, nanoseconds until)
{
    struct pollfd watched = {socket, event, 0};

    while (clock_now() < until && clock_now() < meeting->deadline)
        if (poll(&watched, 1, milliseconds_left(meeting)) > 0)
            return true;
    errno = ETIMEDOUT;
    return false;
}

static bool dial(const struct meeting *meeting, int socket, const struct address *address)
{
    int cause = 0;
    socklen_t length = sizeof(cause);

    if (connect(socket, (const struct sockaddr *)&address->socket, address->length) == 0)
        return true;
    if (errno != EINPROGRESS || !wait_for(meeting, socket, POLLOUT, clock_now() + CONNECT_PATIENCE))
        return false;
    getsockopt(socket, SOL_SOCKET, SO_ERROR, &cause, &length);
    errno = cause;
    return cause == 0;
}

/* Dialling a free port in the kernel's ephemeral range can connect a socket to itself. */
static bool reached_itself(int socket)
{
    struct address own = {.length = sizeof(own.socket)};
    struct address peer = {.length = sizeof(peer.socket)};

    getsockname(socket, (struct sockaddr *)&own.socket, &own.length);
    getpeername(socket, (struct sockaddr *)&peer.socket, &peer.length);
    errno = ECONNREFUSED;
    return own.length == peer.length && memcmp(&own.socket, &peer.socket, own.length) == 0;
}

static bool receive_all(const struct meeting *meeting, int socket, void *message, size_t bytes)
{
    for (size_t received = 0; received < bytes;) {
        ssize_t length;

        if (!wait_for(meeting, socket, POLLIN, meeting->deadline))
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

/* Anything but a signed answer from this world's rank 0 counts as VERDICT_STRANGER. */
static bool converse(const struct meeting *meeting, int socket, struct answer *answer)
{
    struct introduction introduction = {
        .own_challenge = new_challenge(),
        .rank = meeting->launch->rank,
        .size = meeting->launch->size,
    };
    struct greeting greeting;

    if (!receive_all(meeting, socket, &greeting, sizeof(greeting)))
        return false;
    answer->verdict = VERDICT_STRANGER;
    if (memcmp(greeting.magic, MEETING_MAGIC, sizeof(greeting.magic)) != 0 ||
        !may_be_same_user(socket))
        return true;
    introduction.challenge = greeting.challenge;
    introduction.signature = SIGNATURE(meeting, &introduction);
    if (send(socket, &introduction, sizeof(introduction), MSG_NOSIGNAL) != sizeof(introduction) ||
        !receive_all(meeting, socket, answer, sizeof(*answer)))
        return false;
    if (answer->challenge != introduction.own_challenge ||
        answer->signature != SIGNATURE(meeting, answer))
        answer->verdict = VERDICT_STRANGER;
    return true;
}

static bool call_at(const struct meeting *meeting, const struct address *address,
                    struct answer *answer)
{
    int line = socket(address->socket.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool answered;
    int cause;

    if (line < 0)
        return false;
    answered =
        dial(meeting, line, address) && !reached_itself(line) && converse(meeting, line, answer);
    cause = errno;
    close(line);
    errno = cause;
    return answered;
}

static rankfit_status take_answer(const struct meeting *meeting, const struct answer *answer,
                                  void *payload, struct failure *failure)
{
    switch (answer->verdict) {
    case VERDICT_WELCOME:
        memcpy(payload, answer->payload, sizeof(answer->payload));
        return RANKFIT_OK;
    case VERDICT_OTHER_SIZE:
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "%s is %d here, but %d on rank 0; give all ranks the same",
                    meeting->launch->size_source, meeting->launch->size, answer->size);
    case VERDICT_RANK_TAKEN:
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "another process has joined as rank %d; give each its own RANK",
                    meeting->launch->rank);
    default:
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "%s belongs to another job or user; choose another MASTER_PORT, and give all "
                    "ranks the same RANKFIT_RENDEZVOUS_SECRET",
                    meeting->place);
    }
}

rankfit_status attend_meeting(const struct meeting *meeting, void *payload, struct failure *failure)
{
    struct answer answer;
    int cause = ETIMEDOUT;

    while (clock_now() < meeting->deadline) {
        for (int i = 0; i < meeting->address_count; i++) {
            if (call_at(meeting, &meeting->addresses[i], &answer))
                return take_answer(meeting, &answer, payload, failure);
            cause = errno;
        }
        sleep_for(REDIAL_AFTER);
    }
    return fail(failure, RANKFIT_ERROR_TIMEOUT,
                "rank 0 did not answer at %s in %g s (%s); check that it started, with the same "
                "MASTER_ADDR, MASTER_PORT and RANKFIT_RENDEZVOUS_SECRET",
                meeting->place, in_seconds(meeting->launch->timeout), strerror(cause));
}
