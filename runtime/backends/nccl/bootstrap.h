/*
 * Before NCCL can connect, every rank needs the id that rank 0 has made. The bootstrap takes it to
 * the ranks of this world, and to nobody else. Rank 0 is the server, and listens on a local socket
 * or on MASTER_PORT + 1.
 *
 * The server greets a client, the client sends a request with its rank, and the server replies with
 * the id. Each side signs the other's random challenge with the world's key, which is never sent.
 */
#ifndef RANKFIT_BOOTSTRAP_H
#define RANKFIT_BOOTSTRAP_H

#include <sys/socket.h>

#include "backend.h"
#include "siphash.h"

#define BOOTSTRAP_MAGIC "rankfit1"

enum {
    BOOTSTRAP_ID_BYTES = 128,
    MOST_ADDRESSES = 8
};

/* Rank 0 passes the id, and returns when all have it. The others return when `id` is filled in. */
rankfit_status bootstrap_share_id(const struct launch *launch, void *id, struct failure *failure);

/* ---- What the server and the client share ---- */

struct address {
    struct sockaddr_storage socket;
    socklen_t length;
};

struct bootstrap {
    const struct launch *launch;
    struct siphash_key key;
    struct address addresses[MOST_ADDRESSES];
    int address_count;
    bool listen_everywhere;
    char description[320]; /* for messages */
    nanoseconds deadline;
};

/* The messages go as they lie in memory, since NCCL requires one byte order on all nodes. */
struct greeting {
    char magic[8];
    uint64_t challenge;
};

struct request {
    uint64_t challenge; /* rank 0's, repeated */
    uint64_t own_challenge;
    int32_t rank;
    int32_t size;
    uint64_t signature;
};

enum reply_result {
    REPLY_ACCEPTED,
    REPLY_STRANGER,
    REPLY_OTHER_SIZE,
    REPLY_RANK_TAKEN
};

struct reply {
    uint64_t challenge; /* the rank's, repeated */
    int32_t result;
    int32_t size;
    char id[BOOTSTRAP_ID_BYTES];
    uint64_t signature;
};

/* Signs everything before the message's last member. */
#define SIGNATURE(bootstrap, message) \
    siphash((bootstrap)->key, message, sizeof(*(message)) - sizeof((message)->signature))

uint64_t new_challenge(void);

/* Checks on a local socket that the peer is this user. Over TCP only the signatures can tell. */
bool may_be_same_user(int socket);

/* Returns the time until the deadline, but at most a second. */
int milliseconds_left(const struct bootstrap *bootstrap);

rankfit_status bootstrap_server(const struct bootstrap *bootstrap, const void *id,
                                struct failure *failure);
rankfit_status bootstrap_client(const struct bootstrap *bootstrap, void *id,
                                struct failure *failure);

#endif
