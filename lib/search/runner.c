#include "lib/search/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/launch/descendants.h"
#include "lib/launch/forwarder.h"
#include "lib/launch/kept_world.h"
#include "lib/launch/local.h"
#include "lib/launch/pyxis.h"
#include "lib/launch/recording.h"
#include "lib/launch/steps.h"
#include "lib/launch/supervisor.h"
#include "lib/node/apptainer.h"
#include "lib/node/environment.h"
#include "lib/node/process.h"
#include "lib/search/folder.h"
#include "lib/search/silence.h"
#include "lib/search/watch.h"
#include "lib/slurm/srun.h"

enum {
    TAIL_BYTES = 16384,
    MARGIN_SECONDS = 5,
    LAST_WAIT_SECONDS = 20 /* from the first kill to giving up on the world */
};

enum stop_cause {
    NOT_STOPPED,
    STOPPED_BY_SIGNAL,
    STOPPED_BY_CHECK,
    STOPPED_BY_TIME_LIMIT,
    STOPPED_BY_SILENCE,
    STOPPED_BY_WATCH,
    STOPPED_IN_TEARDOWN
};

struct runner {
    const struct rf_search *search;
    const struct rf_attempt *attempt;
    const struct rf_try_resources *resources;
    struct rf_strings command;
    struct rf_run run;
    enum stop_cause cause;
    double started;
    struct rf_silence silence;
    struct rf_watch watch;
};

double rf_time_to_stop(double time_left, double stop_seconds)
{
    double needed = stop_seconds + MARGIN_SECONDS;

    return time_left > 2 * needed ? time_left - needed : INFINITY;
}

static uint32_t target_of(const struct rf_definition *definition, uint32_t rung)
{
    return definition->pattern ? rf_final_of(definition, rung)
                               : definition->algorithm.targets[rung];
}

static void write_environment(const struct rf_search *search, const struct rf_attempt *attempt,
                              struct rf_strings *environment)
{
    const struct rf_algorithm *algorithm = &search->definition->algorithm;
    struct rf_path resume = rf_resume_path(search, attempt);

    rf_env_apply(environment, rf_variables_withdraw);
    rf_env_set(environment, "RANKFIT_CANDIDATE", "%s", rf_candidate_of(search, attempt)->name);
    rf_env_set(environment, "RANKFIT_RUN_ID", "%s-%u", search->id, attempt->candidate + 1);
    rf_env_set(environment, "RANKFIT_TARGET", "%u", target_of(search->definition, attempt->rung));
    rf_env_set(environment, "RANKFIT_FINAL", "%u", rf_final_of(search->definition, attempt->rung));
    rf_env_set(environment, "RANKFIT_UNIT", search->definition->counts_steps ? "step" : "epoch");
    rf_env_set(environment, "RANKFIT_CHECKPOINT_DIR", "%s",
               rf_try_path(search, attempt, RF_CHECKPOINT).text);
    rf_env_set(environment, "RANKFIT_CANDIDATE_DIR", "%s",
               rf_candidate_path(search, attempt, RF_OUTPUT).text);
    rf_env_set(environment, "RANKFIT_RESULT", "%s", rf_try_path(search, attempt, RF_RESULT).text);
    rf_env_set(environment, RF_SUCCESSES_VARIABLE, "%s",
               rf_try_path(search, attempt, RF_SUCCESSES).text);
    rf_env_unset(environment, "RANKFIT_RESUME_DIR");
    if (resume.text[0])
        rf_env_set(environment, "RANKFIT_RESUME_DIR", "%s", resume.text);
    else if (algorithm->resumes && !search->is_check && (attempt->rung || attempt->paused_try))
        rf_search_log(search, "%s: it has no usable checkpoint, so it trains from the start",
                      rf_candidate_of(search, attempt)->label);
    /* A single world would keep these, and candidates run side by side. */
    rf_env_unset(environment, "MASTER_ADDR");
    rf_env_unset(environment, "MASTER_PORT");
    rf_env_default(environment, "PYTHONUNBUFFERED", "1"); /* A candidate must not seem silent. */
}

static void add_mount(const char *path, struct rf_strings *command)
{
    struct rf_text mount = RF_TEXT(5 * (size_t)PATH_MAX);

    rf_apptainer_add_mount(&mount, path);
    RF_STRINGS_ADD(command, "--mount", mount.data);
}

/* The image is looked for only now, as node_setup may bring it. With a colon, it may be a URI. */
static bool add_apptainer(struct runner *runner, const char *image, struct rf_message *error)
{
    const struct rf_search *search = runner->search;
    struct rf_strings *command = &runner->command;

    if (!strchr(image, ':') && access(image, R_OK) != 0)
        return RF_FAIL(error,
                       "cannot read the image %.300s: %s; give executor.image a path that the "
                       "nodes can read",
                       image, strerror(errno));
    RF_STRINGS_ADD(command, "apptainer", "exec", access("/dev/kfd", F_OK) == 0 ? "--rocm" : "--nv");
    add_mount(search->directory, command);
    add_mount(search->folder, command);
    rf_strings_add(command, rf_format("--pwd=%s", search->directory));
    rf_strings_add(command, rf_format("%s%s", image[0] == '-' ? "./" : "", image));
    /* Its shell would otherwise expand the variables. */
    rf_env_set(&runner->run.environment, "APPTAINER_NO_EVAL", "1");
    return true;
}

static bool prepare(struct runner *runner, struct rf_message *error)
{
    const struct rf_search *search = runner->search;
    const struct rf_definition *definition = search->definition;
    const struct rf_candidate *candidate = rf_candidate_of(search, runner->attempt);
    const struct rf_allocation *job = runner->resources->allocation;
    struct rf_pyxis pyxis = {definition->container_image, definition->container_mounts,
                             definition->container_workdir};
    struct rf_run *run = &runner->run;

    *run = (struct rf_run){.job = job,
                           .environment = rf_env_copy(runner->resources->environment),
                           .notify = search->notify,
                           .on_up = runner->resources->on_up};
    write_environment(search, runner->attempt, &run->environment);
    if (chdir(search->directory) != 0)
        return RF_FAIL(error, "cannot enter %s: %s", search->directory, strerror(errno));
    if (definition->slurm[RF_KEY_IMAGE] &&
        !add_apptainer(runner, definition->slurm[RF_KEY_IMAGE], error))
        return false;
    rf_strings_add_all(&runner->command, &definition->command);
    rf_strings_add_all(&runner->command, &candidate->args);
    run->command = runner->command.items;
    rf_request_init(&run->request);
    run->request.training.workers = search->workers;
    if (job && job->has_plan)
        run->request.training = job->plan.request.training;
    run->request.training.origin = search->origin;
    run->request.training.loader_mode =
        search->origin == RF_ORIGIN_DEFAULT ? RF_LOADER_KEEP : search->loader_mode;
    run->request.training.global_batch = definition->global_batch;
    run->request.training.micro_batch = candidate->micro_batch;
    run->request.world_sizes[run->request.world_count++] = runner->attempt->world_size;
    if (job)
        rf_pyxis_inherit(&pyxis);
    if (!pyxis.image && (job || !rf_process_wants_mpi())) /* mpiexec passes on no orders. */
        run->kept = runner->resources->kept;
    if (!(job ? rf_steps_prepare(run, error) : rf_local_prepare(run, error)) ||
        (pyxis.image && !rf_pyxis_contain(&pyxis, search->folder, run, error)))
        return false;
    run->worlds->shared_gpu = runner->resources->shared_gpu;
    rf_recording_add_world(run->worlds, candidate->name,
                           definition->pattern ? 0 : runner->attempt->rung + 1,
                           target_of(definition, runner->attempt->rung));
    rf_watch_begin(&runner->watch, search, runner->attempt, run->worlds);
    return true;
}

static enum stop_cause cause_to_stop(struct runner *runner, double now)
{
    const struct rf_definition *definition = runner->search->definition;
    const char *records = rf_env_get(&runner->run.worlds->environment, RF_WORLD_RECORDS_VARIABLE);
    enum rf_standstill standstill =
        rf_silence_check(&runner->silence, runner->search, runner->attempt, records, now);

    if (rf_watch_wants_stop(&runner->watch))
        return STOPPED_BY_WATCH;
    if (standstill)
        return standstill == RF_HANGS ? STOPPED_BY_SILENCE : STOPPED_IN_TEARDOWN;
    if (runner->search->stop_after > 0 && now - runner->started > runner->search->stop_after)
        return STOPPED_BY_CHECK;
    if (now - runner->started >
        rf_time_to_stop(runner->resources->time_left, definition->stop_seconds))
        return STOPPED_BY_TIME_LIMIT;
    return NOT_STOPPED;
}

/* Returns once the world has ended, or there is a cause to stop it. */
static void let_run(struct runner *runner)
{
    double tick = runner->search->stop_after > 0 ? 0.02 : 1, now = runner->started;

    while (!runner->cause && rf_run_is_running(&runner->run)) {
        double before = now;
        int received = rf_run_wait(&runner->run, now + tick);

        now = rf_steady_seconds();
        if (now - before > 10) /* The job was suspended, and the candidate with it. */
            runner->silence.since = now;
        if (received)
            runner->cause = STOPPED_BY_SIGNAL;
        else if (rf_run_is_running(&runner->run))
            runner->cause = cause_to_stop(runner, now);
    }
}

/* Returns early on SIGQUIT, by which the controller asks for a kill. */
static void await_end(struct rf_run *run, double seconds)
{
    double deadline = rf_steady_seconds() + seconds;

    while (rf_run_is_running(run) && rf_steady_seconds() < deadline &&
           rf_run_wait(run, deadline) != SIGQUIT)
        continue;
}

static void kill_world(struct rf_run *run)
{
    /* The clock bounds this, as each kill can take long when Slurm does not answer. */
    double deadline = rf_steady_seconds() + LAST_WAIT_SECONDS;

    while (rf_run_is_running(run) && rf_steady_seconds() < deadline) {
        rf_run_signal(run, SIGKILL);
        await_end(run, 1);
    }
    if (rf_run_is_running(run)) { /* srun or mpiexec hangs, or a driver holds a rank. */
        rf_descendants_signal(getpid(), SIGKILL);
        run->worlds->result.failed = true;
    }
}

static struct rf_world_result run_world(struct runner *runner)
{
    struct rf_run *run = &runner->run;
    struct rf_world_result refused = {.failed = true};

    if (!prepare(runner, &refused.start_error) ||
        !rf_run_start(run, rf_stop_signals(), &refused.start_error)) {
        runner->search->notify("error: %s", refused.start_error.text);
        refused.is_machine_at_fault = run->is_machine_at_fault;
        return refused;
    }
    let_run(runner);
    runner->watch.is_deaf = runner->cause != NOT_STOPPED;
    /* Whatever its status is now, the log need not tell of a failure. */
    run->worlds->result.failed |= runner->cause == STOPPED_BY_WATCH;
    /* After its result, a candidate's handler could only spoil what it has saved. */
    if (runner->cause != STOPPED_IN_TEARDOWN) {
        rf_run_signal(run, RF_STOP_SIGNAL);
        await_end(run, runner->search->definition->stop_seconds);
    }
    kill_world(run);
    return run->worlds->result;
}

static void account_for_stop(struct runner *runner, struct rf_outcome *outcome)
{
    const struct rf_definition *definition = runner->search->definition;
    bool saved = outcome->ending == RF_ENDED_DONE || runner->watch.is_through ||
                 (outcome->ending == RF_ENDED_PAUSED && definition->algorithm.resumes);

    outcome->was_signalled = runner->cause == STOPPED_BY_SIGNAL;
    if (runner->cause == STOPPED_IN_TEARDOWN) {
        rf_search_log(runner->search, "%s: it had reported and did not exit, so it was killed",
                      rf_candidate_of(runner->search, runner->attempt)->label);
        outcome->seconds = runner->silence.since - runner->started;
    } else if (runner->cause == STOPPED_BY_SILENCE && outcome->ending != RF_ENDED_DONE) {
        outcome->fault = RF_FAULT_CRASH;
        rf_outcome_set(outcome, RF_ENDED_FAILED,
                       "it hung: it showed no progress for %g s; if it is only quiet, raise "
                       "executor.silence_limit",
                       definition->silence_seconds);
    } else if (runner->cause == STOPPED_BY_TIME_LIMIT && !saved) {
        rf_outcome_set_time_limit(outcome);
    } else if (runner->cause && !saved) {
        outcome->ending = RF_ENDED_STOPPED;
    } else if (!saved && runner->resources->allocation) {
        rf_outcome_blame_job(runner->resources->allocation, outcome);
        /* Slurm may have reached the ranks first, and then ended that question too. */
        if (rf_stop_signal_take(0)) {
            outcome->ending = RF_ENDED_STOPPED;
            outcome->was_signalled = true;
        }
    }
}

/* What fails before that, such as srun or a container, is not the candidate. */
static bool has_started(const struct rf_world *world, uint32_t rank)
{
    return world && world->gpus && rank < world->launch.world_size && world->gpus[rank];
}

/* Ranks that have exited 0 say nothing against their GPUs, whatever they have left. */
static void name_gpus(const struct rf_world *world, struct rf_outcome *outcome)
{
    struct rf_text names = rf_text_in(outcome->gpus.text, sizeof(outcome->gpus.text));
    bool has_failed = outcome->ending == RF_ENDED_FAILED;

    for (uint32_t rank = 0; world && rank < world->launch.world_size; rank++)
        if (has_started(world, rank) && world->gpus[rank][0] &&
            (!has_failed || (world->result.failed && rank == world->result.rank)))
            rf_text_add(&names, "%s%s", names.length ? "," : "", world->gpus[rank]);
}

/* This process's output is the attempt's log by now. */
static void run_and_judge(struct runner *runner, struct rf_outcome *outcome)
{
    off_t log_start = lseek(STDOUT_FILENO, 0, SEEK_END);
    struct rf_world_result result;
    bool has_succeeded;

    runner->started = runner->silence.since = rf_steady_seconds();
    result = run_world(runner);
    /* srun may fail because its job is ending, although the ranks did not. */
    has_succeeded = !result.failed || runner->cause == STOPPED_IN_TEARDOWN ||
                    rf_ranks_have_succeeded(runner->search, runner->attempt);
    if (has_succeeded) {
        rf_outcome_judge(runner->search, runner->attempt, outcome);
    } else {
        char *printed = rf_file_tail(
            rf_log_path(runner->search, runner->attempt).text,
            rf_min(TAIL_BYTES, rf_saturate(lseek(STDOUT_FILENO, 0, SEEK_END) - log_start)));

        rf_outcome_explain(&result, printed, outcome);
        free(printed);
        if (outcome->ending == RF_ENDED_FAILED && !has_started(runner->run.worlds, result.rank))
            outcome->ending = RF_ENDED_LOST;
    }
    outcome->seconds = rf_steady_seconds() - runner->started;
    account_for_stop(runner, outcome);
    rf_watch_end(&runner->watch, has_succeeded, outcome);
    name_gpus(runner->run.worlds, outcome);
    outcome->cold_seconds = runner->run.worlds ? runner->run.worlds->cold_seconds : 0;
    rf_kept_world_store(&runner->run);
    rf_run_clear(&runner->run);
    rf_strings_clear(&runner->command);
}

static bool write_to_log(const char *path, struct rf_message *error)
{
    int log = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);

    if (log < 0)
        return RF_FAIL(error, "cannot write %s: %s", path, strerror(errno));
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    close(log);
    return true;
}

/* A script that found its own checkpoint would not count its units from the start, and some refuse
 * a folder that is not empty. So the new try's folder takes what an earlier try has left. */
static bool clear_output(const struct rf_search *search, const struct rf_attempt *attempt,
                         struct rf_message *error)
{
    struct rf_path output = rf_candidate_path(search, attempt, RF_OUTPUT);

    if (search->definition->pattern && rmdir(output.text) != 0 && errno != ENOENT &&
        rename(output.text, rf_try_path(search, attempt, "earlier-" RF_OUTPUT).text) != 0)
        return RF_FAIL(error, "cannot move %s: %s", output.text, strerror(errno));
    return rf_folder_make(output.text, error);
}

bool rf_run_try(const struct rf_search *search, const struct rf_attempt *attempt,
                const struct rf_try_resources *resources, struct rf_outcome *outcome)
{
    struct rf_path successes = rf_try_path(search, attempt, RF_SUCCESSES);
    struct rf_message error;
    bool can_run;

    *outcome = (struct rf_outcome){.ending = RF_ENDED_BLOCKED};
    can_run = rf_folder_make(rf_try_path(search, attempt, RF_CHECKPOINT).text, &outcome->reason) &&
              clear_output(search, attempt, &outcome->reason) &&
              rf_folder_make(successes.text, &outcome->reason) &&
              write_to_log(rf_log_path(search, attempt).text, &outcome->reason);
    if (can_run) {
        search->notify("try %u, on %u GPU%s", attempt->tries, attempt->world_size,
                       rf_plural(attempt->world_size));
        signal(SIGPIPE, SIG_DFL); /* The ranks would inherit it ignored, as from systemd. */
        run_and_judge(&(struct runner){search, attempt, .resources = resources}, outcome);
    }
    if (!rf_outcome_save(search, attempt, outcome, &error)) {
        rf_search_log(search, "%s", can_run ? error.text : outcome->reason.text);
        return false;
    }
    rf_tree_remove(successes.text);
    return true;
}

bool rf_set_up_nodes(const struct rf_search *search, const struct rf_try_resources *resources,
                     struct rf_message *error)
{
    const struct rf_strings *setup = &search->definition->node_setup;
    struct rf_strings command = {0}, environment;
    pid_t child;

    if (!setup->count)
        return true;
    environment = rf_env_copy(resources->environment);
    if (resources->allocation)
        rf_srun_once_per_node(resources->allocation, &command, &environment);
    rf_strings_add_all(&command, setup);
    /* Our standard output is for the search's result. */
    child = rf_child_start(&(struct rf_child){command.items, .environment = environment.items,
                                              .directory = search->directory,
                                              .output = STDERR_FILENO, .death_signal = SIGTERM});
    if (child < 0)
        search->notify("error: cannot start %s: %s", command.items[0], strerror(errno));
    rf_strings_clear(&environment);
    rf_strings_clear(&command);
    return (child > 0 && rf_child_wait(child) == 0) ||
           RF_FAIL(error, "executor.node_setup (%.100s) failed; mend it, and run the search again",
                   setup->items[0]);
}
