/* This file has the MPI backend's table of functions, and makes and closes its communicators. */
#include "communicator.h"

#include <stdlib.h>

#include "call_with_timeout.h"

static void comm_free(struct communicator *comm)
{
    if (!comm)
        return;
    free(comm->requests);
    free(comm->expected_bytes);
    free(comm->parts);
    free(comm->scratch);
    free(comm);
}

static rankfit_status comm_create(MPI_Comm handle, int rank, int size,
                                  struct communicator **created, struct failure *failure)
{
    struct communicator *comm = calloc(1, sizeof(*comm));

    if (comm) {
        comm->requests = calloc(size, REQUESTS_PER_RANK * sizeof(MPI_Request));
        comm->expected_bytes = calloc(size, REQUESTS_PER_RANK * sizeof(int));
        comm->parts = calloc(size, sizeof(*comm->parts));
    }
    if (!comm || !comm->requests || !comm->expected_bytes || !comm->parts) {
        comm_free(comm);
        return fail(failure, RANKFIT_ERROR_MEMORY, "out of memory");
    }
    if (handle != MPI_COMM_NULL)
        MPI_Comm_set_errhandler(handle, MPI_ERRORS_RETURN);
    comm->handle = handle;
    comm->rank = rank;
    comm->size = size;
    *created = comm;
    return RANKFIT_OK;
}

static rankfit_status no_answer(nanoseconds timeout, struct failure *failure)
{
    lifecycle_count_unfinished(1);
    return fail(failure, RANKFIT_ERROR_TIMEOUT,
                "no answer in %g s; a peer is dead, stopped or late (RANKFIT_TIMEOUT allows it "
                "more time)",
                in_seconds(timeout));
}

static rankfit_status check_world(const struct launch *launch, struct failure *failure)
{
    int rank;
    int size;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != launch->size)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "%s is %d, but MPI's world has %d; start the ranks together, with "
                    "`mpiexec -n %d`, `srun --mpi=pmix` or `rankfit run`",
                    launch->size_source, launch->size, size, launch->size);
    if (rank != launch->rank)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "RANK is %d, but MPI's rank is %d; give each process MPI's rank", launch->rank,
                    rank);
    return RANKFIT_OK;
}

/* A copy of MPI_COMM_WORLD keeps our messages and error handler apart from the program's. */
static rankfit_status duplicate_world(nanoseconds timeout, MPI_Comm *handle,
                                      struct failure *failure)
{
    static MPI_Comm duplicate; /* MPI may write to it after a timeout */
    nanoseconds start = clock_now();
    MPI_Request request;
    int done = 0;
    int code = MPI_Comm_idup(MPI_COMM_WORLD, &duplicate, &request);

    while (code == MPI_SUCCESS && !done) {
        if (clock_now() - start > timeout)
            return no_answer(timeout, failure);
        back_off(clock_now() - start);
        code = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    *handle = duplicate;
    return mpi_status(code, failure);
}

static rankfit_status connect_world(const struct launch *launch, struct connection *connection,
                                    struct failure *failure)
{
    bool alone = launch->size == 1 && launch->shortcuts;
    MPI_Comm handle = MPI_COMM_NULL;
    rankfit_status status = RANKFIT_OK;

    /* MPI_Init would make a world of one, or under a plain srun end the process. */
    if (launch->size > 1 && !lifecycle_available())
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "%s is %d, but MPI did not start this process; with RANKFIT_BACKEND=mpi use "
                    "`mpiexec -n %d`, `srun --mpi=pmix` or `rankfit run`",
                    launch->size_source, launch->size, launch->size);
    if (!alone || lifecycle_available()) {
        status = lifecycle_start(launch->timeout, failure);
        if (!status)
            status = check_world(launch, failure);
    }
    if (!status && !alone)
        status = duplicate_world(launch->timeout, &handle, failure);
    if (status)
        return status;
    connection->device = NO_DEVICE;
    connection->background = !alone && lifecycle_allows_threads();
    return comm_create(handle, launch->rank, launch->size, &connection->comm, failure);
}

struct split {
    MPI_Comm parent;
    MPI_Comm child;
    int color;
    int key;
    int code;
};

static void run_split(void *argument)
{
    struct split *split = argument;

    split->code = MPI_Comm_split(split->parent, split->color, split->key, &split->child);
}

/* MPI has no split that can be polled. */
static rankfit_status split_handle(MPI_Comm parent, const struct placement *placement,
                                   nanoseconds timeout, MPI_Comm *child, struct failure *failure)
{
    struct split *split = calloc(1, sizeof(*split));
    int code;

    if (!split)
        return fail(failure, RANKFIT_ERROR_MEMORY, "out of memory");
    split->parent = parent;
    split->color = placement->color == NO_COLOR ? MPI_UNDEFINED : placement->color;
    split->key = placement->rank;
    if (!lifecycle_allows_threads())
        run_split(split);
    else if (!call_with_timeout(run_split, split, timeout))
        return no_answer(timeout, failure);
    code = split->code;
    *child = split->child;
    free(split);
    return mpi_status(code, failure);
}

static rankfit_status comm_split(struct communicator *parent, const struct placement *placement,
                                 nanoseconds timeout, struct communicator **child,
                                 struct failure *failure)
{
    MPI_Comm handle = MPI_COMM_NULL;
    rankfit_status status = RANKFIT_OK;

    if (!placement->alone)
        status = split_handle(parent->handle, placement, timeout, &handle, failure);
    if (status || placement->color == NO_COLOR)
        return status;
    return comm_create(handle, placement->rank, placement->size, child, failure);
}

static void comm_abort(struct communicator *comm)
{
    comm->aborted = true;
    abandon_round(comm);
}

static bool comm_close(struct communicator *comm, nanoseconds timeout)
{
    /* Requests that MPI would not withdraw may still write to the scratch memory. */
    if (comm->completed < comm->posted)
        return false;
    if (timeout > 0 && !comm->aborted && comm->handle != MPI_COMM_NULL && lifecycle_running())
        MPI_Comm_free(&comm->handle);
    comm_free(comm);
    return true;
}

static size_t scratch_bytes(const struct communicator *comm)
{
    return comm->scratch_bytes;
}

const struct backend rankfit_backend = {
    .version = RANKFIT_VERSION,
    .name = "mpi",
    .connect = connect_world,
    .split = comm_split,
    .advance = advance_transfer,
    .abort = comm_abort,
    .close = comm_close,
    .scratch_bytes = scratch_bytes,
};
