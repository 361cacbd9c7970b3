/* This file has the NCCL backend's table of functions, and makes, aborts and closes its
 * communicators. */
#include "communicator.h"

#include <stdlib.h>
#include <string.h>

#include "bootstrap.h"
#include "call_with_timeout.h"
#include "settings.h"

#define OLDEST_NCCL NCCL_VERSION(2, 18, 1) /* the first with ncclCommSplit */
#define FIRST_WITH_LAUNCH_ORDER NCCL_VERSION(2, 26, 0)
#define ABORT_TIMEOUT (2 * SECOND)

enum {
    BARRIER_BYTES = 4
};

rankfit_status nccl_status(ncclResult_t result, ncclComm_t handle, struct failure *failure)
{
    const char *detail;

    if (result == ncclSuccess || result == ncclInProgress)
        return RANKFIT_OK;
    detail = ncclGetLastError(handle);
    return fail(failure, RANKFIT_ERROR_BACKEND, "NCCL reports: %s%s%s", ncclGetErrorString(result),
                detail && *detail ? ": " : "", detail ? detail : "");
}

rankfit_status poll_handle(ncclComm_t handle, bool *busy, struct failure *failure)
{
    ncclResult_t state = ncclSuccess;
    ncclResult_t result = handle ? ncclCommGetAsyncError(handle, &state) : ncclSuccess;

    *busy = state == ncclInProgress;
    return nccl_status(result == ncclSuccess ? state : result, handle, failure);
}

static rankfit_status no_answer(nanoseconds timeout, struct failure *failure)
{
    return fail(failure, RANKFIT_ERROR_TIMEOUT,
                "NCCL did not connect in %g s; a peer is dead, stopped or unreachable "
                "(NCCL_DEBUG=INFO shows more)",
                in_seconds(timeout));
}

static rankfit_status wait_until_ready(ncclComm_t handle, nanoseconds start, nanoseconds timeout,
                                       struct failure *failure)
{
    for (;;) {
        bool busy;
        rankfit_status status = poll_handle(handle, &busy, failure);

        if (status || !busy)
            return status;
        if (clock_now() - start > timeout)
            return no_answer(timeout, failure);
        back_off_sleeping(clock_now() - start);
    }
}

static void run_abort(void *argument)
{
    struct communicator *comm = argument;
    struct failure ignored;

    device_use(comm->device, &ignored);
    ncclCommAbort(comm->handle);
    /* A split that has failed still hands over its communicator. */
    if (comm->child)
        ncclCommAbort(comm->child);
    comm->handle = NULL;
    comm->aborting = false;
}

/* An abort frees device memory, and so waits for all kernels, even those of another group that is
 * stuck on the same peer. That group must be aborted too, so this one has a timeout. */
static void comm_abort(struct communicator *comm)
{
    if (comm->aborting || !comm->handle)
        return;
    comm->aborting = true;
    comm->family->aborted = true;
    call_with_timeout(run_abort, comm, ABORT_TIMEOUT);
}

static void abort_transfers(struct communicator *comm)
{
    forget_transfers(comm);
    comm_abort(comm);
}

static void run_release(void *argument)
{
    struct communicator *comm = argument;
    struct failure ignored;

    while (comm->aborting)
        sleep_for(10 * MILLISECOND);
    device_use(comm->device, &ignored);
    if (comm->handle)
        ncclCommDestroy(comm->handle);
    for (size_t i = 0; i < comm->event_count; i++)
        if (comm->events[i])
            cudaEventDestroy(comm->events[i]);
    if (comm->barrier_word)
        cudaFree(comm->barrier_word);
    free(comm->events);
    free(comm);
}

static bool finalize_handle(struct communicator *comm, nanoseconds timeout)
{
    struct failure ignored;

    return timeout > 0 && !device_use(comm->device, &ignored) &&
           !nccl_status(ncclCommFinalize(comm->handle), comm->handle, &ignored) &&
           !wait_until_ready(comm->handle, clock_now(), timeout, &ignored);
}

static bool comm_close(struct communicator *comm, nanoseconds timeout)
{
    bool finalized = !comm->aborting && (!comm->handle || finalize_handle(comm, timeout));

    if (!finalized)
        comm_abort(comm);
    if (!finalized || timeout < ABORT_TIMEOUT)
        timeout = ABORT_TIMEOUT;
    return call_with_timeout(run_release, comm, timeout) && finalized;
}

static rankfit_status comm_create(int device, struct family *family, struct communicator **comm,
                                  struct failure *failure)
{
    *comm = calloc(1, sizeof(**comm));
    if (!*comm)
        return fail(failure, RANKFIT_ERROR_MEMORY, "out of memory");
    (*comm)->device = device;
    (*comm)->family = family ? family : &(*comm)->own_family;
    return RANKFIT_OK;
}

static rankfit_status finish_connecting(struct communicator *comm, nanoseconds start,
                                        nanoseconds timeout, struct failure *failure)
{
    rankfit_status status = wait_until_ready(comm->handle, start, timeout, failure);

    return status ? status
                  : DEVICE_MEMORY.alloc(comm->device, BARRIER_BYTES, false, &comm->barrier_word,
                                        failure);
}

static ncclConfig_t non_blocking(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;

    config.blocking = 0;
    return config;
}

static rankfit_status check_nccl(int version, struct failure *failure)
{
    struct nccl_setting blocking = nccl_setting("NCCL_COMM_BLOCKING", version);

    if (version < OLDEST_NCCL)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "the process has loaded NCCL version %d; rankfit needs %d or later", version,
                    OLDEST_NCCL);
    if (blocking.value == 1)
        return fail(
            failure, RANKFIT_ERROR_SETUP,
            "NCCL_COMM_BLOCKING=1, in %.200s, would make NCCL wait without a deadline; unset "
            "it, or export NCCL_COMM_BLOCKING=0",
            blocking.source);
    return RANKFIT_OK;
}

static void read_settings(int version, struct family *family)
{
    family->orders_launches = version >= FIRST_WITH_LAUNCH_ORDER &&
                              nccl_setting("NCCL_LAUNCH_ORDER_IMPLICIT", version).value != 0;
    family->shares_abort_flag = nccl_setting("NCCL_COMM_SPLIT_SHARE_RESOURCES", version).value == 1;
}

/* NCCL's own words are only that a GPU is there twice. Slices are not refused beforehand, as its
 * newest releases have begun to support them. */
static rankfit_status explain_slices(rankfit_status status, struct failure *failure)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");

    if (status != RANKFIT_ERROR_BACKEND || !visible || !strstr(visible, "MIG-"))
        return status;
    return fail(
        failure, status,
        "this rank's GPU is a MIG slice, which NCCL may not support; ask for whole GPUs (%s)",
        failure->text);
}

static rankfit_status join_world(struct communicator *comm, const struct launch *launch,
                                 struct failure *failure)
{
    ncclConfig_t config = non_blocking();
    rankfit_status status = RANKFIT_OK;
    ncclUniqueId id = {0};

    _Static_assert(sizeof(id) == BOOTSTRAP_ID_BYTES, "NCCL's id has changed its size");
    if (launch->rank == 0)
        status = nccl_status(ncclGetUniqueId(&id), NULL, failure);
    if (!status && launch->size > 1)
        status = bootstrap_share_id(launch, &id, failure);
    if (!status)
        status = nccl_status(
            ncclCommInitRankConfig(&comm->handle, launch->size, id, launch->rank, &config), NULL,
            failure);
    return status ? status : finish_connecting(comm, clock_now(), launch->timeout, failure);
}

static rankfit_status connect_world(const struct launch *launch, struct connection *connection,
                                    struct failure *failure)
{
    rankfit_status status;
    int version = 0;

    ncclGetVersion(&version);
    status = check_nccl(version, failure);
    if (!status)
        status = device_choose(launch, &connection->device, failure);
    if (!status)
        status = comm_create(connection->device, NULL, &connection->comm, failure);
    if (status)
        return status;
    read_settings(version, connection->comm->family);
    connection->background = true;
    if (launch->size > 1 || !launch->shortcuts)
        status = explain_slices(join_world(connection->comm, launch, failure), failure);
    if (status)
        comm_close(connection->comm, 0);
    return status;
}

/* The parent is busy until the split is over, and only then is there a child to ask. */
static rankfit_status split_handle(struct communicator *parent, const struct placement *placement,
                                   nanoseconds start, nanoseconds timeout, struct failure *failure)
{
    ncclConfig_t config = non_blocking();
    bool member = placement->color != NO_COLOR;
    rankfit_status status = device_use(parent->device, failure);

    if (!status)
        status = nccl_status(ncclCommSplit(parent->handle,
                                           member ? placement->color : NCCL_SPLIT_NOCOLOR,
                                           placement->rank, &parent->child, &config),
                             parent->handle, failure);
    while (!status) {
        status = wait_until_ready(parent->handle, start, timeout, failure);
        if (status || !member || __atomic_load_n(&parent->child, __ATOMIC_ACQUIRE))
            break;
        if (clock_now() - start > timeout)
            return no_answer(timeout, failure);
        back_off_sleeping(clock_now() - start);
    }
    return status;
}

static rankfit_status comm_split(struct communicator *parent, const struct placement *placement,
                                 nanoseconds timeout, struct communicator **child,
                                 struct failure *failure)
{
    nanoseconds start = clock_now();
    rankfit_status status =
        placement->alone ? RANKFIT_OK : split_handle(parent, placement, start, timeout, failure);

    if (status || placement->color == NO_COLOR)
        return status;
    status = comm_create(parent->device, parent->family, child, failure);
    if (status || placement->alone)
        return status;
    (*child)->handle = parent->child;
    parent->child = NULL;
    status = finish_connecting(*child, start, timeout, failure);
    if (status)
        comm_close(*child, 0);
    return status;
}

static size_t scratch_bytes(const struct communicator *comm)
{
    return comm->barrier_word ? BARRIER_BYTES : 0;
}

const struct backend rankfit_backend = {
    .version = RANKFIT_VERSION,
    .name = "nccl",
    .connect = connect_world,
    .split = comm_split,
    .advance = advance_transfer,
    .abort = abort_transfers,
    .close = comm_close,
    .scratch_bytes = scratch_bytes,
    .memory = &DEVICE_MEMORY,
};
