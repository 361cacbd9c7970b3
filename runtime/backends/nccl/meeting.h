/*
 * What the two sides of the rendezvous share. Rank 0 greets, a rank introduces itself, and rank 0
 * answers. Each side signs the other's random number with the world's key, which is never sent.
 */
#ifndef RANKFIT_MEETING_H
#define RANKFIT_MEETING_H

#include <sys/socket.h>

#include "rendezvous.h"
#include "siphash.h"

#define MEETING_MAGIC "rankfit1"

enum {
    MOST_ADDRESSES = 8
};

struct address {
    struct sockaddr_storage socket;
    socklen_t length;
};

struct meeting {
    const struct launch *launch;
    struct siphash_key key;
    struct address addresses[MOST_ADDRESSES];
    int address_count;
    bool listen_everywhere;
    char place[320]; /* for messages */
    nanoseconds deadline;
};

/* The nodes of a job have one byte order, as NCCL requires. */
struct greeting {
    char magic[8];
    uint64_t challenge;
};

struct introduction {
    uint64_t challenge; /* rank 0's, repeated */
    uint64_t own_challenge;
    int32_t rank;
    int32_t size;
    uint64_t signature;
};

enum verdict {
    VERDICT_WELCOME,
    VERDICT_STRANGER,
    VERDICT_OTHER_SIZE,
    VERDICT_RANK_TAKEN
};

struct answer {
    uint64_t challenge; /* the rank's, repeated */
    int32_t verdict;
    int32_t size;
    char payload[RENDEZVOUS_PAYLOAD_BYTES];
    uint64_t signature;
};

/* Of everything before the message's last member. */
#define SIGNATURE(meeting, message) \
    siphash((meeting)->key, message, sizeof(*(message)) - sizeof((message)->signature))

uint64_t new_challenge(void);

/* On a local socket, whether the peer is this user. Over TCP only the signatures can tell. */
bool may_be_same_user(int socket);

/* Until the deadline, at most a second. */
int milliseconds_left(const struct meeting *meeting);

rankfit_status host_meeting(const struct meeting *meeting, const void *payload,
                            struct failure *failure);
rankfit_status attend_meeting(const struct meeting *meeting, void *payload,
                              struct failure *failure);

#endif
