#include "lib/search/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/base/say.h"
#include "lib/launch/apptainer.h"
#include "lib/launch/descendants.h"
#include "lib/launch/local.h"
#include "lib/launch/pyxis.h"
#include "lib/launch/recording.h"
#include "lib/launch/steps.h"
#include "lib/launch/supervisor.h"
#include "lib/node/process.h"
#include "lib/search/folder.h"
#include "lib/search/job_facts.h"

enum {
    TAIL_BYTES = 16384,
    /* From killing the ranks to giving up on their supervisor. */
    LAST_WAIT_SECONDS = 20
};

enum stop_cause {
    NOT_STOPPED,
    STOPPED_BY_SIGNAL,
    STOPPED_BY_CHECK,
    STOPPED_BY_TIME_LIMIT,
    STOPPED_BY_SILENCE
};

struct watch {
    const struct rf_search *search;
    const struct rf_venue *venue;
    int log;
    pid_t supervisor;
    enum stop_cause cause;
    double started, stopped, last_heard;
    off_t log_size;
};

sigset_t rf_search_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
    struct sigaction hangup;
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < RF_COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not nohup */
        sigaddset(&signals, SIGHUP);
    return signals;
}

/* Takes over `value`. NULL unsets. */
static void put(const char *name, char *value)
{
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
    free(value);
}

static void describe_attempt(const struct rf_search *search, const struct rf_attempt *attempt)
{
    const struct rf_algorithm *algorithm = &search->definition->algorithm;

    rf_process_withdraw_exports();
    put("RANKFIT_CANDIDATE", rf_format("%s", rf_candidate_of(search, attempt)->name));
    put("RANKFIT_RUN_ID", rf_format("%s-%u", search->id, attempt->candidate + 1));
    put("RANKFIT_TARGET", rf_format("%u", algorithm->targets[attempt->rung]));
    put("RANKFIT_FINAL", rf_format("%u", algorithm->targets[algorithm->rung_count - 1]));
    put("RANKFIT_UNIT", rf_format("%s", search->definition->counts_steps ? "step" : "epoch"));
    put("RANKFIT_RESUME_DIR", rf_resume_path(search, attempt));
    put("RANKFIT_CHECKPOINT_DIR", rf_try_path(search, attempt, attempt->tries, RF_CHECKPOINT));
    put("RANKFIT_RESULT", rf_try_path(search, attempt, attempt->tries, RF_RESULT));
    put(RF_SUCCESSES_VARIABLE, rf_try_path(search, attempt, attempt->tries, RF_SUCCESSES));
    /* A single world would keep these, and candidates run side by side. */
    unsetenv("MASTER_ADDR");
    unsetenv("MASTER_PORT");
    setenv("PYTHONUNBUFFERED", "1", 0); /* or a working candidate would seem silent */
}

static void add_mount(const char *path, struct rf_strings *command)
{
    rf_strings_add_copy(command, "--mount");
    rf_strings_add(command, rf_apptainer_mount(path));
}

static void write_command(const struct rf_search *search, const struct rf_attempt *attempt,
                          struct rf_strings *command)
{
    const char *image = search->definition->slurm[RF_KEY_IMAGE];

    /* Only now, as node_setup may bring the image. With a colon, it may be a URI. */
    if (image && !strchr(image, ':') && access(image, R_OK) != 0)
        _exit(RF_QUIT(RF_EXIT_FAILED,
                      "cannot read the image %.300s: %s; give executor.image a path that the "
                      "nodes can read",
                      image, strerror(errno)));
    if (image) {
        rf_strings_add_copy(command, "apptainer");
        rf_strings_add_copy(command, "exec");
        rf_strings_add_copy(command, access("/dev/kfd", F_OK) == 0 ? "--rocm" : "--nv");
        add_mount(search->directory, command);
        add_mount(search->folder, command);
        rf_strings_add(command, rf_format("--pwd=%s", search->directory));
        rf_strings_add(command, rf_format("%s%s", image[0] == '-' ? "./" : "", image));
        setenv("APPTAINER_NO_EVAL", "1", 1); /* or its shell would expand the variables */
    }
    rf_strings_add_all(command, &search->definition->command);
    rf_strings_add_all(command, &rf_candidate_of(search, attempt)->args);
}

static int contain(const struct rf_search *search, struct rf_world *world)
{
    const struct rf_definition *definition = search->definition;
    struct rf_pyxis pyxis = {definition->container_image, definition->container_mounts,
                             definition->container_workdir};
    struct rf_message error;

    if (world->starter == RF_START_BY_SRUN)
        rf_pyxis_inherit(&pyxis);
    if (pyxis.image && !rf_pyxis_contain(&pyxis, search->folder, world, &error))
        return RF_QUIT(RF_EXIT_FAILED, "%s", error.text);
    return RF_EXIT_DONE;
}

static int supervise(const struct rf_search *search, const struct rf_attempt *attempt,
                     const struct rf_venue *venue)
{
    const struct rf_allocation *allocation = venue->allocation;
    bool planned = allocation && allocation->has_plan;
    struct rf_run run = {.ports = planned ? allocation->plan.ports : rf_run_site_ports()};
    struct rf_training *training = &run.request.training;
    struct rf_strings command = {0};
    struct rlimit open_files;
    int status;

    if (chdir(search->directory) != 0)
        return RF_QUIT(RF_EXIT_FAILED, "cannot enter %s: %s", search->directory, strerror(errno));
    describe_attempt(search, attempt);
    write_command(search, attempt, &command);
    run.command = command.items;
    rf_request_init(&run.request);
    training->workers = search->workers;
    if (planned)
        *training = allocation->plan.request.training;
    training->global_batch = search->definition->global_batch;
    training->micro_batch = rf_candidate_of(search, attempt)->micro_batch;
    run.request.world_sizes[run.request.world_count++] = attempt->world_size;
    getrlimit(RLIMIT_NOFILE, &open_files);
    status = allocation ? rf_steps_prepare(&run, allocation) : rf_local_prepare(&run);
    if (status == RF_EXIT_DONE)
        status = contain(search, run.worlds);
    if (status == RF_EXIT_DONE) {
        rf_recording_add_world(run.worlds, rf_candidate_of(search, attempt)->name,
                               attempt->rung + 1,
                               search->definition->algorithm.targets[attempt->rung]);
        run.worlds->on_up = venue->on_up;
        status = rf_supervise(run.worlds, 1, &open_files);
    }
    rf_run_destroy_worlds(&run);
    rf_strings_clear(&command);
    return status;
}

static pid_t start_supervisor(const struct watch *watch, const struct rf_attempt *attempt)
{
    pid_t parent = getpid(), child = fork();
    sigset_t none;

    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, RF_KILL_RANKS_SIGNAL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(watch->log, STDOUT_FILENO);
    dup2(watch->log, STDERR_FILENO);
    _exit(getppid() == parent ? supervise(watch->search, attempt, watch->venue) : 1);
}

static enum stop_cause cause_to_stop(struct watch *watch, double now)
{
    const struct rf_definition *definition = watch->search->definition;
    struct stat status;

    if (fstat(watch->log, &status) == 0 && status.st_size != watch->log_size) {
        watch->log_size = status.st_size;
        watch->last_heard = now;
    }
    if (definition->silence_seconds > 0 && now - watch->last_heard > definition->silence_seconds)
        return STOPPED_BY_SILENCE;
    if (watch->search->stop_after > 0 && now - watch->started > watch->search->stop_after)
        return STOPPED_BY_CHECK;
    if (now - watch->started > rf_time_to_stop(watch->venue->time_left, definition->stop_seconds))
        return STOPPED_BY_TIME_LIMIT;
    return NOT_STOPPED;
}

static void reap_adopted(pid_t supervisor)
{
    for (siginfo_t end = {0}; waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                              end.si_pid && end.si_pid != supervisor;
         end.si_pid = 0)
        waitpid(end.si_pid, NULL, 0);
}

/* Gives the supervisor's wait status. */
static int watch_over(struct watch *watch)
{
    const struct timespec tick = {watch->search->stop_after > 0 ? 0 : 1, 20000000};
    double grace = watch->search->definition->stop_seconds, before = watch->started;
    sigset_t signals = rf_search_signals();
    int status = -1;

    while (waitpid(watch->supervisor, &status, WNOHANG) == 0) {
        int received = sigtimedwait(&signals, NULL, &tick);
        double now = rf_steady_seconds();
        bool asked = received > 0 && received != SIGCHLD;

        reap_adopted(watch->supervisor);
        if (now - before > 10) /* the job was suspended, and the candidate with it */
            watch->last_heard = now;
        before = now;
        if (!watch->cause) {
            watch->cause = asked ? STOPPED_BY_SIGNAL : cause_to_stop(watch, now);
            watch->stopped = now;
            if (watch->cause)
                kill(watch->supervisor, SIGTERM);
        } else if (now - watch->stopped > grace + LAST_WAIT_SECONDS) {
            kill(watch->supervisor, SIGKILL);
        } else if (now - watch->stopped > grace || received == SIGQUIT) {
            kill(watch->supervisor, RF_KILL_RANKS_SIGNAL);
        }
    }
    return status;
}

/* What a killed supervisor has left to this process. srun first gets time to end its step. */
static void end_orphans(void)
{
    double start = rf_steady_seconds();

    while (waitpid(-1, NULL, WNOHANG) >= 0 && rf_steady_seconds() - start < LAST_WAIT_SECONDS) {
        if (rf_steady_seconds() - start > 2)
            rf_descendants_signal(getpid(), SIGKILL);
        nanosleep(&(struct timespec){0, 20000000}, NULL);
    }
}

static uint32_t kernel_memory_kills(void)
{
    struct rf_message unused;
    size_t size;
    char *text = rf_file_read("/proc/vmstat", 1 << 20, &size, &unused);
    const char *line = text ? strstr(text, "\noom_kill ") : NULL;
    uint32_t count = line ? (uint32_t)strtoul(line + strlen("\noom_kill "), NULL, 10) : 0;

    free(text);
    return count;
}

static bool signal_is_pending(void)
{
    sigset_t signals = rf_search_signals();

    sigdelset(&signals, SIGCHLD);
    return sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0;
}

static void account_for_stop(const struct watch *watch, struct rf_outcome *outcome)
{
    bool saved = outcome->ending == RF_ENDED_DONE || (outcome->ending == RF_ENDED_PAUSED &&
                                                      watch->search->definition->algorithm.resumes);

    outcome->was_signalled = watch->cause == STOPPED_BY_SIGNAL;
    if (watch->cause == STOPPED_BY_SILENCE && outcome->ending != RF_ENDED_DONE) {
        outcome->ending = RF_ENDED_FAILED;
        rf_message_set(&outcome->reason,
                       "it hung: it printed nothing for %g s; if it is only quiet, raise "
                       "executor.silence_limit",
                       watch->search->definition->silence_seconds);
    } else if (watch->cause == STOPPED_BY_TIME_LIMIT && !saved) {
        outcome->ending = RF_ENDED_FAILED;
        rf_message_set(&outcome->reason, RF_TIME_LIMIT_REASON);
    } else if (watch->cause && !saved) {
        outcome->ending = RF_ENDED_STOPPED;
    } else if (!saved && watch->venue->allocation) {
        rf_job_take_blame(watch->venue->allocation, outcome);
        /* Slurm may have reached the ranks first, and then ended that question too. */
        if (signal_is_pending()) {
            outcome->ending = RF_ENDED_STOPPED;
            outcome->was_signalled = true;
        }
    }
}

static void run_and_judge(struct watch *watch, const struct rf_attempt *attempt,
                          const char *log_path, struct rf_outcome *outcome)
{
    uint32_t memory_kills = kernel_memory_kills();
    off_t log_start = lseek(watch->log, 0, SEEK_END);
    int status;

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    outcome->ending = RF_ENDED_LOST;
    watch->started = watch->last_heard = rf_steady_seconds();
    watch->supervisor = start_supervisor(watch, attempt);
    if (watch->supervisor < 0) {
        rf_message_set(&outcome->reason, "it could not start: %s", strerror(errno));
        return;
    }
    status = watch_over(watch);
    /* srun may fail because its job is ending, although the ranks did not. */
    if (status == 0 || (WIFEXITED(status) && rf_ranks_have_succeeded(watch->search, attempt))) {
        rf_outcome_judge(watch->search, attempt, outcome);
    } else if (WIFSIGNALED(status)) {
        end_orphans();
        rf_message_set(&outcome->reason, RF_KILLED_REASON);
    } else {
        char *printed = rf_file_tail(
            log_path, rf_min(TAIL_BYTES, rf_saturate(lseek(watch->log, 0, SEEK_END) - log_start)));

        rf_outcome_explain(printed, kernel_memory_kills() > memory_kills, outcome);
        free(printed);
    }
    outcome->seconds = rf_steady_seconds() - watch->started;
    account_for_stop(watch, outcome);
}

bool rf_run_try(const struct rf_search *search, const struct rf_attempt *attempt,
                const struct rf_venue *venue, struct rf_outcome *outcome)
{
    char *checkpoint = rf_try_path(search, attempt, attempt->tries, RF_CHECKPOINT);
    char *successes = rf_try_path(search, attempt, attempt->tries, RF_SUCCESSES);
    char *log_path = rf_log_path(search, attempt);
    struct watch watch = {search, venue, .log = -1};
    struct rf_message error;
    bool saved;

    *outcome = (struct rf_outcome){.ending = RF_ENDED_BLOCKED};
    if (rf_folder_make(checkpoint, &outcome->reason) && rf_folder_make(successes, &outcome->reason))
        watch.log = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (watch.log >= 0) {
        dprintf(watch.log, "rankfit: try %u, on %u GPU%s\n", attempt->tries, attempt->world_size,
                rf_plural(attempt->world_size));
        run_and_judge(&watch, attempt, log_path, outcome);
        close(watch.log);
    } else if (!outcome->reason.text[0]) {
        rf_message_set(&outcome->reason, "cannot write %s: %s", log_path, strerror(errno));
    }
    saved = rf_outcome_save(search, attempt, outcome, &error);
    if (saved)
        rf_tree_remove(successes);
    else
        rf_search_log(search, "%s", watch.log < 0 ? outcome->reason.text : error.text);
    free(log_path);
    free(successes);
    free(checkpoint);
    return saved;
}

bool rf_set_up_nodes(const struct rf_search *search, const struct rf_allocation *allocation,
                     struct rf_message *error)
{
    const struct rf_definition *definition = search->definition;
    struct rf_strings command = {0};
    int status = -1;
    pid_t child;

    if (!definition->node_setup.count)
        return true;
    child = fork();
    if (child == 0) {
        sigset_t none;

        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(STDERR_FILENO, STDOUT_FILENO); /* the output is for the result */
        if (allocation)
            rf_steps_once_per_node(allocation, &command);
        rf_strings_add_all(&command, &definition->node_setup);
        if (chdir(search->directory) == 0)
            execvp(command.items[0], command.items);
        _exit(RF_QUIT(RF_EXIT_FAILED, "cannot start %s: %s", command.items[0], strerror(errno)));
    }
    return (child > 0 && waitpid(child, &status, 0) == child && status == 0) ||
           RF_FAIL(error, "executor.node_setup (%.100s) failed; mend it, and run the search again",
                   definition->node_setup.items[0]);
}
