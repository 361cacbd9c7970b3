/* usage: own_mpi_test single|multiple
 * A program that starts MPI itself, with that thread level, and goes on using it. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "support/rank.h"

static void use_the_library(void)
{
    rankfit_group *world = join_world(0);
    rankfit_group *group = copy_of(world, "copy");
    int size = rankfit_group_size(world);
    int rank = rankfit_group_rank(world);
    int32_t received = -1;
    rankfit_work *work;

    OK(rankfit_send_receive(group, &rank, 1, (rank + 1) % size, &received, 1,
                            (rank + size - 1) % size, RANKFIT_INT32, NULL, &work));
    MPI_Barrier(MPI_COMM_WORLD);
    OK(rankfit_wait(work));
    EQUAL(received, (rank + size - 1) % size);
    check_group_works(world);
    rankfit_finalize(world);
}

int main(int argc, char **argv)
{
    int wanted =
        argc > 1 && strcmp(argv[1], "single") == 0 ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    rankfit_group *late;
    MPI_Errhandler handler;
    MPI_Request request;
    int level;
    int rank;
    int received = -1;

    MPI_Init_thread(&argc, &argv, wanted, &level);
    EQUAL(level, wanted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* It would take any message that the library sent on the program's communicator. */
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    use_the_library();
    use_the_library();
    MPI_Send(&(int){1000 + rank}, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EQUAL(received, 1000 + rank);
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);

    late = join_world(0);
    check_group_works(late);
    EQUAL(MPI_Finalize(), MPI_SUCCESS);
    FAILS(rankfit_barrier(late, NULL, NULL), RANKFIT_ERROR_BACKEND, "has finalized MPI");
    rankfit_finalize(late);
    FAILS(rankfit_init(NULL, &late), RANKFIT_ERROR_SETUP, "cannot start again");
    return EXIT_SUCCESS;
}
