#include "launch.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIMEOUT_SECONDS 600.0
#define LONGEST_TIMEOUT_SECONDS 1e9

/* The first launcher with a size decides. Without the later rows, the tasks of a bare mpiexec or
 * srun would each train alone, and say nothing. */
static const struct launcher {
    const char *rank;
    const char *size;
    const char *local_rank;
    const char *local_size;
} LAUNCHERS[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL},
};

static const char *variable(const char *name)
{
    const char *text = name ? getenv(name) : NULL;

    return text && *text ? text : NULL;
}

rankfit_status read_number_variable(const char *name, int least, int most, int *value,
                                    struct failure *failure)
{
    const char *text = variable(name);
    char *end;
    long number;

    if (!text)
        return RANKFIT_OK;
    errno = 0;
    number = strtol(text, &end, 10);
    if (errno || *end || number < least || number > most)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "%s is '%s'; set it to a whole number from %d to %d", name, text, least, most);
    *value = (int)number;
    return RANKFIT_OK;
}

static rankfit_status read_launcher(const struct launcher *names, struct launch *launch,
                                    struct failure *failure)
{
    rankfit_status status =
        read_number_variable(names->size, 1, MAX_WORLD_SIZE, &launch->size, failure);
    int last = launch->size - 1;

    launch->size_source = names->size;
    if (!status && launch->size > 1 && !variable(names->rank))
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "%s is %d but %s is not set; start the ranks with srun, torchrun or "
                    "rankfit run",
                    names->size, launch->size, names->rank);
    if (!status)
        status = read_number_variable(names->rank, 0, last, &launch->rank, failure);
    if (!status)
        status = read_number_variable(names->local_rank, 0, MAX_WORLD_SIZE, &launch->local_rank,
                                      failure);
    if (!status)
        status =
            read_number_variable(names->local_size, 1, launch->size, &launch->local_size, failure);
    return status;
}

/* srun's PMI-2 sets PMI_RANK but no local rank, so its own variables say more. */
static bool is_pmi_of_srun(const struct launcher *names)
{
    const char *tasks = variable("SLURM_STEP_NUM_TASKS");

    return strcmp(names->size, "PMI_SIZE") == 0 && !variable(names->local_rank) && tasks &&
           strcmp(tasks, variable(names->size)) == 0;
}

static rankfit_status read_ranks(struct launch *launch, struct failure *failure)
{
    if (variable("RANK") && !variable("WORLD_SIZE"))
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "RANK is set but WORLD_SIZE is not; set both, or "
                    "neither to run alone");
    for (size_t i = 0; i < sizeof(LAUNCHERS) / sizeof(LAUNCHERS[0]); i++)
        if (variable(LAUNCHERS[i].size) && !is_pmi_of_srun(&LAUNCHERS[i]))
            return read_launcher(&LAUNCHERS[i], launch, failure);
    return RANKFIT_OK;
}

void launch_rank_and_size(int *rank, int *size)
{
    struct failure ignored;
    struct launch launch = {.size = 1};
    bool understood = read_ranks(&launch, &ignored) == RANKFIT_OK;

    *rank = understood ? launch.rank : 0;
    *size = understood ? launch.size : 1;
}

/* "0.5" means the same whatever locale the program has chosen. */
static double parse_seconds(const char *text)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;
    double seconds = plain ? strtod_l(text, &end, plain) : strtod(text, &end);

    if (plain)
        freelocale(plain);
    return *end ? -1 : seconds;
}

rankfit_status timeout_from_seconds(double seconds, nanoseconds *timeout, struct failure *failure)
{
    if (!(seconds > 0 && seconds <= LONGEST_TIMEOUT_SECONDS))
        return fail(failure, RANKFIT_ERROR_ARGUMENT,
                    "the timeout is %g; give a positive number of seconds, at most %g", seconds,
                    LONGEST_TIMEOUT_SECONDS);
    *timeout = (nanoseconds)(seconds * (double)SECOND) + 1;
    return RANKFIT_OK;
}

static rankfit_status read_timeout(double seconds, struct launch *launch, struct failure *failure)
{
    const char *text = variable("RANKFIT_TIMEOUT");

    if (seconds != 0 || !text)
        return timeout_from_seconds(seconds != 0 ? seconds : DEFAULT_TIMEOUT_SECONDS,
                                    &launch->timeout, failure);
    if (timeout_from_seconds(parse_seconds(text), &launch->timeout, failure) != RANKFIT_OK)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "RANKFIT_TIMEOUT is '%s'; set it to a positive number of seconds", text);
    return RANKFIT_OK;
}

static rankfit_status read_options(const struct rankfit_options *given,
                                   struct rankfit_options *options, struct failure *failure)
{
    if (given->size < sizeof(*given))
        return fail(failure, RANKFIT_ERROR_ARGUMENT,
                    "the options have size %zu; start from RANKFIT_OPTIONS_INIT", given->size);
    *options = *given;
    if (options->flags & ~(RANKFIT_CHECK_CALLS | RANKFIT_NO_SHORTCUTS))
        return fail(failure, RANKFIT_ERROR_ARGUMENT,
                    "librankfit %s does not know all of the flags %#x", RANKFIT_VERSION,
                    options->flags);
    if (options->device < NO_DEVICE)
        return fail(failure, RANKFIT_ERROR_ARGUMENT,
                    "the device is %d; give a CUDA device, or -1 for LOCAL_RANK", options->device);
    return RANKFIT_OK;
}

rankfit_status launch_read(const struct rankfit_options *given, struct launch *launch,
                           struct failure *failure)
{
    struct rankfit_options options = RANKFIT_OPTIONS_INIT;
    rankfit_status status = given ? read_options(given, &options, failure) : RANKFIT_OK;
    int check = 0;

    *launch = (struct launch){
        .backend = options.backend ? options.backend : variable("RANKFIT_BACKEND"),
        .size = 1,
        .local_rank = NO_RANK,
        .size_source = "WORLD_SIZE",
        .master_addr = variable("MASTER_ADDR"),
        .device = options.device,
        .shortcuts = !(options.flags & RANKFIT_NO_SHORTCUTS),
    };
    if (!launch->backend)
        launch->backend = "nccl";
    if (!status)
        status = read_ranks(launch, failure);
    if (!status)
        status = read_timeout(options.timeout_seconds, launch, failure);
    if (!status)
        status = read_number_variable("MASTER_PORT", 0, UINT16_MAX, &launch->master_port, failure);
    if (!status)
        status = read_number_variable("RANKFIT_CHECK", 0, 1, &check, failure);
    launch->check_calls = check || (options.flags & RANKFIT_CHECK_CALLS);
    return status;
}
