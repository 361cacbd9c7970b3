#include "lib/launch/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/base/say.h"
#include "lib/launch/descendants.h"
#include "lib/launch/forwarder.h"
#include "lib/slurm/scontrol.h"
#include "planner/ranks/encoding.h"

static _Noreturn void become(const struct rf_world *world, const struct rf_process *process,
                             const int *outputs, const struct rf_inheritance *inheritance,
                             pid_t parent)
{
    bool reads_input = world->launch.only_world && process == world->processes;
    char launch[RF_ENCODED_LAUNCH_SIZE];
    struct rf_text text = rf_text_in(launch, sizeof(launch));
    sigset_t mask = inheritance->signal_mask;

    /* In a session of its own, it gets the terminal's signals once, from us. */
    setsid();
    /* srun and mpiexec end their ranks on SIGTERM, and would leave them behind on SIGKILL. */
    prctl(PR_SET_PDEATHSIG, world->starter == RF_START_DIRECTLY ? SIGKILL : SIGTERM);
    if (getppid() != parent)
        _exit(RF_EXIT_FAILED);
    if (!reads_input)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(outputs[RF_CHANNEL_OUTPUT], STDOUT_FILENO);
    dup2(outputs[RF_CHANNEL_ERRORS], STDERR_FILENO);
    if (world->starter == RF_START_BY_SRUN) {
        int messages =
            fcntl(outputs[RF_CHANNEL_SRUN], F_DUPFD_CLOEXEC, RF_TASK_ERRORS_DESCRIPTOR + 1);

        dup2(STDERR_FILENO, RF_TASK_ERRORS_DESCRIPTOR);
        dup2(messages, STDERR_FILENO);
    }
    for (size_t i = 0; i < world->variables.count; i++)
        putenv(world->variables.items[i]);
    rf_launch_encode(&world->launch, &text);
    setenv(RF_WORLD_LAUNCH_VARIABLE, launch, 1);
    setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
    if (world->starter == RF_START_DIRECTLY) /* An early one then waits for the forwarder. */
        sigaddset(&mask, RF_STOP_SIGNAL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    execvp(process->command.items[0], process->command.items);
    _exit(RF_QUIT(RF_EXIT_FAILED, "cannot start %s: %s; is it installed and on PATH?",
                  process->command.items[0], strerror(errno)));
}

/* A single world writes straight to our own output, and so keeps the terminal. */
static bool open_relay(struct rf_world *world, struct rf_relay *relay, enum rf_channel channel,
                       int *child_end)
{
    int target = channel == RF_CHANNEL_OUTPUT ? STDOUT_FILENO : STDERR_FILENO;
    bool has_reports = channel == RF_CHANNEL_ERRORS && world->reports.expected;
    int ends[2];

    *child_end = target;
    if (channel == RF_CHANNEL_SRUN ? world->starter != RF_START_BY_SRUN
                                   : world->launch.only_world && !has_reports)
        return true;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *child_end = ends[1];
    relay->source = ends[0];
    relay->target = target;
    relay->reports = has_reports ? &world->reports : NULL;
    relay->death = channel == RF_CHANNEL_SRUN ? &world->death : NULL;
    if (!world->launch.only_world)
        snprintf(relay->label, sizeof(relay->label), "[world %u] ", world->launch.world);
    return true;
}

static bool start_process(struct rf_world *world, struct rf_process *process,
                          const struct rf_inheritance *inheritance, struct rf_message *error)
{
    int outputs[RF_CHANNEL_COUNT], opened = 0;
    pid_t parent = getpid(), child = -1;

    while (opened < RF_CHANNEL_COUNT &&
           open_relay(world, &process->relays[opened], opened, &outputs[opened]))
        opened++;
    if (opened == RF_CHANNEL_COUNT)
        child = fork();
    if (child == 0)
        become(world, process, outputs, inheritance, parent);
    if (child < 0)
        rf_message_set(error, "it could not start: %s", strerror(errno));
    else
        process->pid = child;
    for (int i = 0; i < opened; i++)
        if (process->relays[i].source >= 0)
            close(outputs[i]);
    return child > 0;
}

/* All of a user's Open MPI runs on a machine would share one folder, and race to make and remove
 * it. TMPDIR stays as it is, as the ranks may leave files there that they want to keep. */
static bool make_mpi_folder(struct rf_world *world, struct rf_message *error)
{
    /* Open MPI 4's setting and Open MPI 5's, then the general ones, in the order that they count.
     */
    static const char *const names[] = {"OMPI_MCA_orte_tmpdir_base", "PRTE_MCA_prte_tmpdir_base",
                                        "TMPDIR", "TEMP", "TMP"};
    const char *parent = "/tmp";
    char *folder;

    for (size_t i = RF_COUNT_OF(names); i-- > 0;)
        if (rf_span_of(getenv(names[i])).length)
            parent = getenv(names[i]);
    folder = rf_format("%s/rankfit-mpi-XXXXXX", parent);
    if (!rf_folder_make(parent, error) || !mkdtemp(folder)) {
        rf_message_set(error,
                       "cannot make mpiexec's folder in %.300s: %s; set TMPDIR to a folder that "
                       "you can write",
                       parent, strerror(errno));
        free(folder);
        return false;
    }
    world->mpi_folder = folder;
    rf_strings_add(&world->variables, rf_format("%s=%s", names[0], folder));
    rf_strings_add(&world->variables, rf_format("%s=%s", names[1], folder));
    return true;
}

bool rf_world_start(struct rf_world *world, const struct rf_inheritance *inheritance,
                    struct rf_message *error)
{
    if (world->starter == RF_START_BY_MPIEXEC && !make_mpi_folder(world, error))
        return false;
    for (uint32_t i = 0; i < world->process_count; i++)
        if (!start_process(world, &world->processes[i], inheritance, error))
            return false;
    return true;
}

/* The forwarder cannot pass on the signals that it cannot catch. */
static void signal_rank(pid_t forwarder, int signal_number)
{
    if (signal_number == SIGKILL || signal_number == SIGSTOP)
        rf_descendants_signal(forwarder, signal_number);
    kill(forwarder, signal_number);
}

/* srun would answer SIGTERM by killing its tasks outright, and SIGINT with a status line. */
static bool signal_step(const struct rf_world *world, int signal_number)
{
    char *option = rf_format("--signal=%d", signal_number);
    char *step = rf_format("%u.%u", world->job_id, world->reports.numbers[0]);
    struct rf_message unused;
    char *output = rf_query_finish(
        rf_query_start((const char *const[]){"scancel", option, step, NULL}), &unused);
    /* Slurm refuses once the job is ending. It has then sent SIGTERM, and the ranks are saving. */
    bool done = output != NULL || signal_number == RF_STOP_SIGNAL;

    free(output);
    free(step);
    free(option);
    return done;
}

/* mpiexec would kill its ranks a second after a SIGTERM. */
static bool signal_mpi_ranks(const struct rf_world *world, int signal_number)
{
    struct rf_descendants below = rf_descendants_of(world->processes[0].pid);
    bool sent = false;

    /* By now a reported id may be another process's. */
    for (size_t i = 0; i < below.count; i++) {
        for (uint32_t rank = 0; rank < world->reports.count; rank++) {
            if (below.items[i].pid == (pid_t)world->reports.numbers[rank]) {
                signal_rank(below.items[i].pid, signal_number);
                sent = true;
            }
        }
    }
    free(below.items);
    return sent;
}

static bool ends_a_process(int signal_number)
{
    return signal_number != SIGSTOP && signal_number != SIGCONT;
}

void rf_world_signal(const struct rf_world *world, int signal_number)
{
    if (!rf_world_is_running(world))
        return;
    if (world->starter == RF_START_DIRECTLY) {
        for (uint32_t i = 0; i < world->process_count; i++)
            if (world->processes[i].pid)
                signal_rank(world->processes[i].pid, signal_number);
        return;
    }
    if (rf_world_is_up(world) &&
        (world->starter == RF_START_BY_SRUN ? signal_step(world, signal_number)
                                            : signal_mpi_ranks(world, signal_number)))
        return;
    /* The ranks are not up yet, so no handler of theirs is passed over. */
    if (signal_number == SIGUSR1 || signal_number == SIGUSR2)
        kill(world->processes[0].pid, signal_number);
    else if (ends_a_process(signal_number))
        kill(world->processes[0].pid, SIGTERM);
}

bool rf_world_is_up(const struct rf_world *world)
{
    return world->reports.count == world->reports.expected;
}

bool rf_world_is_running(const struct rf_world *world)
{
    for (uint32_t i = 0; i < world->process_count; i++)
        if (world->processes[i].pid)
            return true;
    return false;
}
