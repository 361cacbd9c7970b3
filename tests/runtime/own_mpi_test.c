/* usage: own_mpi_test single|multiple
 * A program that starts MPI itself, with that thread level, and goes on using it. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "support/rank.h"

/* MPI buffers a message this small, so it is still on its way during the broadcast. */
static void check_send_is_not_taken_by_a_collective(rankfit_group *group)
{
    int rank = rankfit_group_rank(group);
    int32_t sent = rank == 0 ? 1 : 0;
    int32_t broadcast = 2 * sent;

    if (rank == 0)
        OK(rankfit_send(group, &sent, 1, RANKFIT_INT32, 1, NULL, NULL));
    OK(rankfit_broadcast(group, &broadcast, 1, RANKFIT_INT32, 0, NULL, NULL));
    if (rank == 1)
        OK(rankfit_receive(group, &sent, 1, RANKFIT_INT32, 0, NULL, NULL));
    EQUAL(broadcast, 2);
    EQUAL(sent, rank <= 1);
}

/* The root offers 16 pieces of 2 MiB in a round. These sizes fill one, and begin another. */
static void check_long_broadcasts(rankfit_group *group)
{
    static const size_t SIZES[] = {(30 << 20) + 19840, (32 << 20) + 4};
    int32_t *data = host_buffer(SIZES[1]);

    for (int root = 0; root < (int)COUNT_OF(SIZES); root++) {
        int32_t count = (int32_t)(SIZES[root] / sizeof(*data));
        int32_t right = 0;

        for (int32_t i = 0; i < count; i++)
            data[i] = rankfit_group_rank(group) == root ? i : -1;
        OK(rankfit_broadcast(group, data, count, RANKFIT_INT32, root, NULL, NULL));
        for (int32_t i = 0; i < count; i++)
            right += data[i] == i;
        EQUAL(right, count);
    }
    free(data);
}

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
    check_send_is_not_taken_by_a_collective(late);
    check_long_broadcasts(late);
    EQUAL(MPI_Finalize(), MPI_SUCCESS);
    FAILS(rankfit_barrier(late, NULL, NULL), RANKFIT_ERROR_BACKEND, "has finalized MPI");
    rankfit_finalize(late);
    FAILS(rankfit_init(NULL, &late), RANKFIT_ERROR_SETUP, "cannot start again");
    return EXIT_SUCCESS;
}
