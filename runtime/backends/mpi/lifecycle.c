#include "lifecycle.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "call_with_timeout.h"

enum phase {
    NOT_STARTED,
    STARTING,
    RUNNING,
    FINALIZED
};

static _Atomic enum phase phase;
static atomic_int unfinished;
static sem_t finalize_wanted;
static nanoseconds finalize_timeout;
static pid_t owner;

static bool initialized(void)
{
    int flag = 0;

    MPI_Initialized(&flag);
    return flag;
}

bool lifecycle_running(void)
{
    int finalized = 0;

    MPI_Finalized(&finalized);
    return !finalized;
}

bool lifecycle_available(void)
{
    static const char *const LAUNCHER_VARIABLES[] = {"PMIX_RANK", "PMI_RANK", "PMI_FD", "PMI_PORT",
                                                     "ALPS_APP_PE"};

    for (size_t i = 0; i < sizeof(LAUNCHER_VARIABLES) / sizeof(LAUNCHER_VARIABLES[0]); i++)
        if (getenv(LAUNCHER_VARIABLES[i]))
            return true;
    return initialized();
}

bool lifecycle_allows_threads(void)
{
    int level = MPI_THREAD_SINGLE;

    MPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE;
}

/* The core's lock keeps writers apart, so each transfer can do without two atomic additions. */
void lifecycle_count_unfinished(int change)
{
    atomic_store_explicit(&unfinished, unfinished + change, memory_order_release);
}

bool lifecycle_quiet(void)
{
    return unfinished == 0;
}

static bool reaches(enum phase wanted, nanoseconds timeout)
{
    nanoseconds start = clock_now();

    while (phase != wanted && clock_now() - start < timeout)
        back_off_sleeping(clock_now() - start);
    return phase == wanted;
}

/* A rank that is failing must not wait for the others: its exit is what tells the launcher. */
static void finalize_at_exit(int exit_status, void *unused)
{
    (void)unused;
    if (exit_status != 0 || getpid() != owner || phase != RUNNING || !lifecycle_quiet() ||
        !lifecycle_running())
        return;
    sem_post(&finalize_wanted);
    reaches(FINALIZED, finalize_timeout);
}

/* MPI_Init and MPI_Finalize wait for all ranks without a deadline, and belong on one thread. */
static void *lifecycle_thread(void *unused)
{
    int level;

    (void)unused;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    /* After MPI's own handlers, so that it runs before them: MPICH takes leave of its launcher in
     * one, but only if it has been finalized by then. */
    on_exit(finalize_at_exit, NULL);
    phase = RUNNING;
    while (sem_wait(&finalize_wanted) != 0)
        continue;
    MPI_Finalize();
    phase = FINALIZED;
    return NULL;
}

rankfit_status lifecycle_start(nanoseconds timeout, struct failure *failure)
{
    finalize_timeout = timeout;
    if (phase == NOT_STARTED && !initialized()) {
        sem_init(&finalize_wanted, 0, 0);
        owner = getpid();
        phase = STARTING;
        if (!start_thread(lifecycle_thread, NULL)) {
            phase = NOT_STARTED;
            return fail(failure, RANKFIT_ERROR_SETUP, "cannot start a thread; see `ulimit -u`");
        }
    }
    if (phase == STARTING && !reaches(RUNNING, timeout))
        return fail(failure, RANKFIT_ERROR_TIMEOUT,
                    "MPI did not start in %g s; a rank is dead, stopped or late (RANKFIT_TIMEOUT "
                    "allows it more time)",
                    in_seconds(timeout));
    if (!lifecycle_running())
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "the program has finalized MPI, which cannot start again; call MPI_Finalize "
                    "after rankfit_finalize");
    return RANKFIT_OK;
}

rankfit_status mpi_status(int code, struct failure *failure)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int error_class = MPI_ERR_UNKNOWN;
    int length;

    if (code == MPI_SUCCESS)
        return RANKFIT_OK;
    MPI_Error_class(code, &error_class);
    if (error_class == MPI_ERR_TRUNCATE)
        return fail(failure, RANKFIT_ERROR_MISMATCH,
                    "a peer sent more than this call expects; RANKFIT_CHECK=1 shows its call");
    MPI_Error_string(code, text, &length);
    return fail(failure, RANKFIT_ERROR_BACKEND, "MPI reports: %s", text);
}
