/*
 * Times collectives on float32 in C: librankfit's, MPI's blocking ones, or MPI's polled ones.
 * usage: time_collectives rankfit|blocking|polled BYTES...
 * Rank 0 prints "OPERATION BYTES MICROSECONDS", then "growth 0 BYTES" for its peak memory.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include <rankfit.h>

enum {
    BLOCKS = 7
};

enum operation {
    ALL_REDUCE,
    BROADCAST,
    ALL_GATHER,
    OPERATIONS
};

static const char *const NAMES[] = {"all-reduce", "broadcast", "all-gather"};

struct bench {
    rankfit_group *world; /* NULL to time MPI */
    bool polled;
    int rank;
    int size;
    float *data;
    float *gathered;
};

static void require(bool condition, const char *cause)
{
    if (condition)
        return;
    fprintf(stderr, "time_collectives: %s\n", cause);
    exit(EXIT_FAILURE);
}

static void call_blocking(const struct bench *bench, enum operation operation, int count)
{
    if (operation == ALL_REDUCE)
        MPI_Allreduce(MPI_IN_PLACE, bench->data, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else if (operation == BROADCAST)
        MPI_Bcast(bench->data, count, MPI_FLOAT, 0, MPI_COMM_WORLD);
    else
        MPI_Allgather(bench->data, count, MPI_FLOAT, bench->gathered, count, MPI_FLOAT,
                      MPI_COMM_WORLD);
}

/* The only form of MPI's collectives that can have a deadline. */
static void call_polled(const struct bench *bench, enum operation operation, int count)
{
    MPI_Request request;
    int done = 0;

    if (operation == ALL_REDUCE)
        MPI_Iallreduce(MPI_IN_PLACE, bench->data, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                       &request);
    else if (operation == BROADCAST)
        MPI_Ibcast(bench->data, count, MPI_FLOAT, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Iallgather(bench->data, count, MPI_FLOAT, bench->gathered, count, MPI_FLOAT,
                       MPI_COMM_WORLD, &request);
    while (!done)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
} /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Test completes */

static rankfit_status call_rankfit(const struct bench *bench, enum operation operation, int count)
{
    if (operation == ALL_REDUCE)
        return rankfit_all_reduce(bench->world, bench->data, bench->data, count, RANKFIT_FLOAT32,
                                  RANKFIT_SUM, NULL, NULL);
    if (operation == BROADCAST)
        return rankfit_broadcast(bench->world, bench->data, count, RANKFIT_FLOAT32, 0, NULL, NULL);
    return rankfit_all_gather(bench->world, bench->data, bench->gathered, count, RANKFIT_FLOAT32,
                              NULL, NULL);
}

/* Microseconds per call on the slowest rank. */
static double time_block(const struct bench *bench, enum operation operation, int count, int calls)
{
    double elapsed;

    MPI_Barrier(MPI_COMM_WORLD);
    elapsed = -MPI_Wtime();
    for (int call = 0; call < calls; call++) {
        if (bench->polled)
            call_polled(bench, operation, count);
        else if (!bench->world)
            call_blocking(bench, operation, count);
        else if (call_rankfit(bench, operation, count) != RANKFIT_OK)
            require(false, rankfit_last_error());
    }
    elapsed += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return elapsed * 1e6 / calls;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static long peak_memory(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
}

static void allocate(struct bench *bench, size_t bytes)
{
    /* Aligned as PyTorch aligns. Written to, as untouched pages are all one page of zeros. */
    require(!posix_memalign((void **)&bench->data, 64, bytes) &&
                !posix_memalign((void **)&bench->gathered, 64, bytes * bench->size),
            "out of memory");
    explicit_bzero(bench->data, bytes);
    explicit_bzero(bench->gathered, bytes * bench->size);
}

static void time_size(const struct bench *bench, size_t bytes)
{
    int count = (int)(bytes / sizeof(float));
    int calls = 1 + (int)((64 << 20) / (bytes + (256 << 10)));

    for (enum operation operation = 0; operation < OPERATIONS; operation++) {
        double times[BLOCKS];

        time_block(bench, operation, count, calls);
        for (int block = 0; block < BLOCKS; block++)
            times[block] = time_block(bench, operation, count, calls);
        qsort(times, BLOCKS, sizeof(times[0]), compare_times);
        if (bench->rank == 0)
            printf("%s %zu %.3f\n", NAMES[operation], bytes, times[BLOCKS / 2]);
    }
}

int main(int argc, char **argv)
{
    struct rankfit_options options = RANKFIT_OPTIONS_INIT;
    struct bench bench = {0};
    size_t largest = 0;
    long peak_before;

    require(argc > 2, "usage: time_collectives rankfit|blocking|polled BYTES...");
    options.backend = "mpi";
    bench.polled = strcmp(argv[1], "polled") == 0;
    /* Each starts MPI as its own programs do, so MPI alone pays nothing for threads. */
    if (strcmp(argv[1], "rankfit") != 0)
        MPI_Init(NULL, NULL);
    else if (rankfit_init(&options, &bench.world) != RANKFIT_OK)
        require(false, rankfit_last_error());
    MPI_Comm_rank(MPI_COMM_WORLD, &bench.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &bench.size);
    for (int i = 2; i < argc; i++)
        if (strtoul(argv[i], NULL, 10) > largest)
            largest = strtoul(argv[i], NULL, 10);
    allocate(&bench, largest);
    peak_before = peak_memory();
    for (int i = 2; i < argc; i++)
        time_size(&bench, strtoul(argv[i], NULL, 10));
    if (bench.rank == 0)
        printf("growth 0 %ld\n", peak_memory() - peak_before);
    free(bench.data);
    free(bench.gathered);
    if (bench.world)
        rankfit_finalize(bench.world);
    else
        MPI_Finalize();
    return 0;
}
