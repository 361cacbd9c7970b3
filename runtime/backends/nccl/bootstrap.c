#include "bootstrap.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

uint64_t new_challenge(void)
{
    uint64_t challenge = 0;

    /* A challenge need only be new, so the time serves on a kernel without getrandom. */
    if (getrandom(&challenge, sizeof(challenge), 0) != sizeof(challenge))
        challenge = clock_now();
    return challenge;
}

bool may_be_same_user(int socket)
{
    struct ucred peer;
    socklen_t length = sizeof(int);
    int domain = AF_UNIX;

    getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &length);
    length = sizeof(peer);
    return domain != AF_UNIX || (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
                                 peer.uid == geteuid());
}

int milliseconds_left(const struct bootstrap *bootstrap)
{
    nanoseconds left = bootstrap->deadline - clock_now();

    return left <= 0 ? 0 : left >= SECOND ? 1000 : (int)(left / MILLISECOND) + 1;
}

/* Without rankfit's secret, torchrun's run id serves. Its default is "none", and then the job and
 * the user are all that tells two worlds apart. */
static struct siphash_key world_key(void)
{
    const char *name = getenv("RANKFIT_RENDEZVOUS_SECRET");
    uint64_t user = geteuid();

    if (!name || !*name)
        name = getenv("TORCHELASTIC_RUN_ID");
    if (!name || !*name || strcmp(name, "none") == 0)
        name = getenv("SLURM_JOB_ID");
    if (!name)
        name = "";
    return (struct siphash_key){siphash((struct siphash_key){user, 0}, name, strlen(name)),
                                siphash((struct siphash_key){user, 1}, name, strlen(name))};
}

/* On one node no port is needed, and the kernel vouches for the peer's user. That also covers
 * torchrun --standalone, whose random port says nothing about the next one being free. */
static void use_local_socket(struct bootstrap *bootstrap, const char *variable, long number)
{
    struct sockaddr_un *local = (struct sockaddr_un *)&bootstrap->addresses[0].socket;
    int length =
        snprintf(local->sun_path + 1, sizeof(local->sun_path) - 1, "rankfit-%s-%ld-%016" PRIx64,
                 variable, number, siphash(bootstrap->key, "name", 4));

    local->sun_family = AF_UNIX;
    bootstrap->addresses[0].length = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    bootstrap->address_count = 1;
    snprintf(bootstrap->description, sizeof(bootstrap->description), "the local socket for %s %ld",
             variable, number);
}

/* The step's number, if the ranks are the tasks of a plain srun on one node; else -1. */
static long one_node_step(const struct launch *launch)
{
    const char *nodes = getenv("SLURM_STEP_NUM_NODES");
    const char *step = getenv("SLURM_STEP_ID");

    if (strcmp(launch->size_source, "SLURM_STEP_NUM_TASKS") != 0 || !nodes || !step ||
        strcmp(nodes, "1") != 0)
        return -1;
    return strtol(step, NULL, 10);
}

/* Debian gives a host's own name the address 127.0.1.1, which other nodes cannot reach. */
static bool is_own_name_on_loopback(const char *host, const struct addrinfo *found)
{
    struct in_addr numeric;

    return found->ai_family == AF_INET && !inet_aton(host, &numeric) &&
           strncmp(host, "localhost", strlen("localhost")) != 0 &&
           ntohl(((struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

/* MASTER_PORT itself belongs to PyTorch's store. */
static rankfit_status use_tcp(struct bootstrap *bootstrap, struct failure *failure)
{
    const struct launch *launch = bootstrap->launch;
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    char port[16];
    int code;

    if (!launch->master_addr || launch->master_port == 0 || launch->master_port == UINT16_MAX)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "the ranks need MASTER_ADDR (rank 0's host) and MASTER_PORT (1 to 65534); set "
                    "both, or start with --dp-world-sizes, torchrun or rankfit run");
    snprintf(port, sizeof(port), "%d", launch->master_port + 1);
    snprintf(bootstrap->description, sizeof(bootstrap->description), "%s port %s (MASTER_PORT + 1)",
             launch->master_addr, port);
    code = getaddrinfo(launch->master_addr, port, &wanted, &found);
    if (code != 0)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "MASTER_ADDR '%s' does not resolve (%s); set it to rank 0's host",
                    launch->master_addr, gai_strerror(code));
    for (struct addrinfo *next = found; next && bootstrap->address_count < MOST_ADDRESSES;
         next = next->ai_next) {
        struct address *address = &bootstrap->addresses[bootstrap->address_count++];

        memcpy(&address->socket, next->ai_addr, next->ai_addrlen);
        address->length = next->ai_addrlen;
        bootstrap->listen_everywhere |= is_own_name_on_loopback(launch->master_addr, next);
    }
    freeaddrinfo(found);
    return RANKFIT_OK;
}

rankfit_status bootstrap_share_id(const struct launch *launch, void *id, struct failure *failure)
{
    struct bootstrap bootstrap = {
        .launch = launch,
        .key = world_key(),
        .deadline = clock_now() + launch->timeout,
    };
    long step = one_node_step(launch);

    if (step >= 0)
        use_local_socket(&bootstrap, "SLURM_STEP_ID", step);
    else if (launch->local_size == launch->size && launch->master_port != 0)
        use_local_socket(&bootstrap, "MASTER_PORT", launch->master_port);
    else if (use_tcp(&bootstrap, failure) != RANKFIT_OK)
        return failure->status;
    return launch->rank == 0 ? bootstrap_server(&bootstrap, id, failure)
                             : bootstrap_client(&bootstrap, id, failure);
}
