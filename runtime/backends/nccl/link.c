/* The NCCL backend: its table, and the life of communicators. */
#include "link.h"

#include <stdlib.h>

#include "errand.h"
#include "rendezvous.h"

#define OLDEST_NCCL NCCL_VERSION(2, 18, 1) /* the first with ncclCommSplit */
#define ABORT_PATIENCE (2 * SECOND)

enum {
    BARRIER_BYTES = 4
};

rankfit_status nccl_status(ncclResult_t result, ncclComm_t comm, struct failure *failure)
{
    const char *detail;

    if (result == ncclSuccess || result == ncclInProgress)
        return RANKFIT_OK;
    detail = ncclGetLastError(comm);
    return fail(failure, RANKFIT_ERROR_BACKEND, "NCCL reports: %s%s%s", ncclGetErrorString(result),
                detail && *detail ? ": " : "", detail ? detail : "");
}

rankfit_status poll_comm(ncclComm_t comm, bool *busy, struct failure *failure)
{
    ncclResult_t state = ncclSuccess;
    ncclResult_t result = comm ? ncclCommGetAsyncError(comm, &state) : ncclSuccess;

    *busy = state == ncclInProgress;
    return nccl_status(result == ncclSuccess ? state : result, comm, failure);
}

static rankfit_status no_answer(nanoseconds timeout, struct failure *failure)
{
    return fail(failure, RANKFIT_ERROR_TIMEOUT,
                "NCCL did not connect in %g s; a peer is dead, stopped or unreachable "
                "(NCCL_DEBUG=INFO shows more)",
                in_seconds(timeout));
}

static rankfit_status wait_until_ready(ncclComm_t comm, nanoseconds start, nanoseconds timeout,
                                       struct failure *failure)
{
    for (;;) {
        bool busy;
        rankfit_status status = poll_comm(comm, &busy, failure);

        if (status || !busy)
            return status;
        if (clock_now() - start > timeout)
            return no_answer(timeout, failure);
        pace_gently(clock_now() - start);
    }
}

static void run_abort(void *argument)
{
    struct link *link = argument;
    struct failure ignored;

    device_use(link->device, &ignored);
    ncclCommAbort(link->comm);
    /* A split that has failed still hands over its communicator. */
    if (link->child)
        ncclCommAbort(link->child);
    link->comm = NULL;
    link->aborting = false;
}

/* An abort frees device memory, and so waits for all kernels, even those of another group that is
 * stuck on the same peer. That group must get its turn to be aborted. */
static void abort_link(struct link *link)
{
    if (link->aborting || !link->comm)
        return;
    link->aborting = true;
    run_errand(run_abort, link, ABORT_PATIENCE);
}

static void run_release(void *argument)
{
    struct link *link = argument;
    struct failure ignored;

    while (link->aborting)
        sleep_for(10 * MILLISECOND);
    device_use(link->device, &ignored);
    if (link->comm)
        ncclCommDestroy(link->comm);
    for (size_t i = 0; i < link->event_count; i++)
        if (link->events[i])
            cudaEventDestroy(link->events[i]);
    if (link->barrier_word)
        cudaFree(link->barrier_word);
    free(link->events);
    free(link);
}

static bool finalize_comm(struct link *link, nanoseconds timeout)
{
    struct failure ignored;

    return timeout > 0 && !device_use(link->device, &ignored) &&
           !nccl_status(ncclCommFinalize(link->comm), link->comm, &ignored) &&
           !wait_until_ready(link->comm, clock_now(), timeout, &ignored);
}

static bool close_link(struct link *link, nanoseconds timeout)
{
    bool finalized = !link->aborting && (!link->comm || finalize_comm(link, timeout));

    if (!finalized)
        abort_link(link);
    if (!finalized || timeout < ABORT_PATIENCE)
        timeout = ABORT_PATIENCE;
    return run_errand(run_release, link, timeout) && finalized;
}

static rankfit_status link_create(int device, struct link **link, struct failure *failure)
{
    *link = calloc(1, sizeof(**link));
    if (!*link)
        return fail(failure, RANKFIT_ERROR_MEMORY, "out of memory");
    (*link)->device = device;
    return RANKFIT_OK;
}

static rankfit_status finish_connecting(struct link *link, nanoseconds start, nanoseconds timeout,
                                        struct failure *failure)
{
    rankfit_status status = wait_until_ready(link->comm, start, timeout, failure);

    return status ? status
                  : DEVICE_MEMORY.alloc(link->device, BARRIER_BYTES, &link->barrier_word, failure);
}

static ncclConfig_t non_blocking(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;

    config.blocking = 0;
    return config;
}

static rankfit_status check_nccl(struct failure *failure)
{
    const char *blocking = getenv("NCCL_COMM_BLOCKING");
    int version = 0;

    ncclGetVersion(&version);
    if (version < OLDEST_NCCL)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "the process has loaded NCCL version %d; rankfit needs %d or later", version,
                    OLDEST_NCCL);
    if (blocking && strtol(blocking, NULL, 0) == 1)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "NCCL_COMM_BLOCKING=1 would make NCCL wait without a deadline; unset it");
    return RANKFIT_OK;
}

static rankfit_status join_world(struct link *link, const struct launch *launch,
                                 struct failure *failure)
{
    ncclConfig_t config = non_blocking();
    rankfit_status status = RANKFIT_OK;
    ncclUniqueId id = {0};

    _Static_assert(sizeof(id) == RENDEZVOUS_PAYLOAD_BYTES, "NCCL's id has changed its size");
    if (launch->rank == 0)
        status = nccl_status(ncclGetUniqueId(&id), NULL, failure);
    if (!status && launch->size > 1)
        status = rendezvous(launch, &id, failure);
    if (!status)
        status = nccl_status(
            ncclCommInitRankConfig(&link->comm, launch->size, id, launch->rank, &config), NULL,
            failure);
    return status ? status : finish_connecting(link, clock_now(), launch->timeout, failure);
}

static rankfit_status connect_world(const struct launch *launch, struct connection *connection,
                                    struct failure *failure)
{
    rankfit_status status = check_nccl(failure);

    if (!status)
        status = device_choose(launch, &connection->device, failure);
    if (!status)
        status = link_create(connection->device, &connection->link, failure);
    if (status)
        return status;
    connection->background = true;
    if (launch->size > 1 || !launch->shortcuts)
        status = join_world(connection->link, launch, failure);
    if (status)
        close_link(connection->link, 0);
    return status;
}

/* The parent is busy until the split is over, and only then is there a child to ask. */
static rankfit_status split_comm(struct link *parent, const struct placement *placement,
                                 nanoseconds start, nanoseconds timeout, struct failure *failure)
{
    ncclConfig_t config = non_blocking();
    bool member = placement->color != NO_COLOR;
    rankfit_status status = device_use(parent->device, failure);

    if (!status)
        status =
            nccl_status(ncclCommSplit(parent->comm, member ? placement->color : NCCL_SPLIT_NOCOLOR,
                                      placement->rank, &parent->child, &config),
                        parent->comm, failure);
    while (!status) {
        status = wait_until_ready(parent->comm, start, timeout, failure);
        if (status || !member || __atomic_load_n(&parent->child, __ATOMIC_ACQUIRE))
            break;
        if (clock_now() - start > timeout)
            return no_answer(timeout, failure);
        pace_gently(clock_now() - start);
    }
    return status;
}

static rankfit_status split_link(struct link *parent, const struct placement *placement,
                                 nanoseconds timeout, struct link **child, struct failure *failure)
{
    nanoseconds start = clock_now();
    rankfit_status status =
        placement->alone ? RANKFIT_OK : split_comm(parent, placement, start, timeout, failure);

    if (status || placement->color == NO_COLOR)
        return status;
    status = link_create(parent->device, child, failure);
    if (status || placement->alone)
        return status;
    (*child)->comm = parent->child;
    parent->child = NULL;
    status = finish_connecting(*child, start, timeout, failure);
    if (status)
        close_link(*child, 0);
    return status;
}

static size_t scratch_bytes(const struct link *link)
{
    return link->barrier_word ? BARRIER_BYTES : 0;
}

const struct backend rankfit_backend = {
    .version = RANKFIT_VERSION,
    .name = "nccl",
    .connect = connect_world,
    .split = split_link,
    .advance = advance_transfer,
    .abort = abort_link,
    .close = close_link,
    .scratch_bytes = scratch_bytes,
    .memory = &DEVICE_MEMORY,
};
