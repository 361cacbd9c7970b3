/* The MPI backend: its table, and the making and closing of communicators. */
#include "link.h"

#include <stdlib.h>

#include "errand.h"

static void link_free(struct link *link)
{
    if (!link)
        return;
    free(link->requests);
    free(link->expected_bytes);
    free(link->parts);
    free(link->scratch);
    free(link);
}

static rankfit_status link_create(MPI_Comm comm, int rank, int size, struct link **created,
                                  struct failure *failure)
{
    struct link *link = calloc(1, sizeof(*link));

    if (link) {
        link->requests = calloc(size, REQUESTS_PER_RANK * sizeof(MPI_Request));
        link->expected_bytes = calloc(size, REQUESTS_PER_RANK * sizeof(int));
        link->parts = calloc(size, sizeof(*link->parts));
    }
    if (!link || !link->requests || !link->expected_bytes || !link->parts) {
        link_free(link);
        return fail(failure, RANKFIT_ERROR_MEMORY, "out of memory");
    }
    if (comm != MPI_COMM_NULL)
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    link->comm = comm;
    link->rank = rank;
    link->size = size;
    *created = link;
    return RANKFIT_OK;
}

static rankfit_status no_answer(nanoseconds timeout, struct failure *failure)
{
    session_count_unfinished(1);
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
static rankfit_status duplicate_world(nanoseconds timeout, MPI_Comm *comm, struct failure *failure)
{
    static MPI_Comm duplicate; /* MPI may write to it after a timeout */
    nanoseconds start = clock_now();
    MPI_Request request;
    int done = 0;
    int code = MPI_Comm_idup(MPI_COMM_WORLD, &duplicate, &request);

    while (code == MPI_SUCCESS && !done) {
        if (clock_now() - start > timeout)
            return no_answer(timeout, failure);
        pace(clock_now() - start);
        code = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    *comm = duplicate;
    return mpi_status(code, failure);
}

static rankfit_status connect_world(const struct launch *launch, struct connection *connection,
                                    struct failure *failure)
{
    bool alone = launch->size == 1 && launch->shortcuts;
    MPI_Comm comm = MPI_COMM_NULL;
    rankfit_status status = RANKFIT_OK;

    /* MPI_Init would make a world of one, or under a plain srun end the process. */
    if (launch->size > 1 && !session_available())
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "%s is %d, but MPI did not start this process; with RANKFIT_BACKEND=mpi use "
                    "`mpiexec -n %d`, `srun --mpi=pmix` or `rankfit run`",
                    launch->size_source, launch->size, launch->size);
    if (!alone || session_available()) {
        status = session_start(launch->timeout, failure);
        if (!status)
            status = check_world(launch, failure);
    }
    if (!status && !alone)
        status = duplicate_world(launch->timeout, &comm, failure);
    if (status)
        return status;
    connection->device = NO_DEVICE;
    connection->background = !alone && session_allows_threads();
    return link_create(comm, launch->rank, launch->size, &connection->link, failure);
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
static rankfit_status split_comm(MPI_Comm parent, const struct placement *placement,
                                 nanoseconds timeout, MPI_Comm *child, struct failure *failure)
{
    struct split *split = calloc(1, sizeof(*split));
    int code;

    if (!split)
        return fail(failure, RANKFIT_ERROR_MEMORY, "out of memory");
    split->parent = parent;
    split->color = placement->color == NO_COLOR ? MPI_UNDEFINED : placement->color;
    split->key = placement->rank;
    if (!session_allows_threads())
        run_split(split);
    else if (!run_errand(run_split, split, timeout))
        return no_answer(timeout, failure);
    code = split->code;
    *child = split->child;
    free(split);
    return mpi_status(code, failure);
}

static rankfit_status split_link(struct link *parent, const struct placement *placement,
                                 nanoseconds timeout, struct link **child, struct failure *failure)
{
    MPI_Comm comm = MPI_COMM_NULL;
    rankfit_status status = RANKFIT_OK;

    if (!placement->alone)
        status = split_comm(parent->comm, placement, timeout, &comm, failure);
    if (status || placement->color == NO_COLOR)
        return status;
    return link_create(comm, placement->rank, placement->size, child, failure);
}

static void abort_link(struct link *link)
{
    link->aborted = true;
    abandon_round(link);
}

static bool close_link(struct link *link, nanoseconds timeout)
{
    /* Requests that MPI would not withdraw may still write to the scratch memory. */
    if (link->completed < link->posted)
        return false;
    if (timeout > 0 && !link->aborted && link->comm != MPI_COMM_NULL && session_running())
        MPI_Comm_free(&link->comm);
    link_free(link);
    return true;
}

static size_t scratch_bytes(const struct link *link)
{
    return link->scratch_bytes;
}

const struct backend rankfit_backend = {
    .version = RANKFIT_VERSION,
    .name = "mpi",
    .connect = connect_world,
    .split = split_link,
    .advance = advance_transfer,
    .abort = abort_link,
    .close = close_link,
    .scratch_bytes = scratch_bytes,
};
