/* rankfit run: makes a run of the arguments and of the job that it is in, and starts its worlds. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/say.h"
#include "lib/base/arithmetic.h"
#include "lib/launch/local.h"
#include "lib/launch/pyxis.h"
#include "lib/launch/recording.h"
#include "lib/launch/steps.h"
#include "lib/launch/supervisor.h"
#include "lib/node/environment.h"
#include "lib/node/process.h"
#include "lib/node/training_name.h"
#include "lib/report/summary/learning.h"
#include "lib/report/summary/summary.h"
#include "planner/ranks/launchers.h"
#include "planner/ranks/rank_environment.h"

enum {
    FLAG_CPU_BIND,
    FLAG_IMAGE,
    FLAG_MOUNTS,
    FLAG_WORKDIR
};

static const struct rf_flag_entry flags[] = {
    [FLAG_CPU_BIND] = {"cpu-bind", 0, "TYPE", "none, or in a job any of srun's, in place of ours"},
    [FLAG_IMAGE] = {"container-image", 0, "IMAGE", "in a job: run the ranks in it, through pyxis"},
    [FLAG_MOUNTS] = {"container-mounts", 0, "FROM:TO,...", "what else that container sees"},
    [FLAG_WORKDIR] = {"container-workdir", 0, "PATH", "its working folder, in place of this one"},
};

static const struct rf_syntax syntax = {
    .usage = "rankfit run [options] -- COMMAND [ARGUMENT...]\n\n"
             "Starts COMMAND once per rank: as steps of the Slurm job that it runs in, whose\n"
             "--dp- options it inherits, or else on this machine. In COMMAND, {workers}, {world},\n"
             "{world_size}, {global_batch}, {micro_batch}, {accumulation_steps},\n"
             "{rank_batch}, {tensor_parallel} and {pipeline_parallel} are filled in.",
    .takes_request = true,
    .takes_command = true,
    .flags = flags,
    .flag_count = RF_COUNT_OF(flags),
};

/* The step holds the job's resources, and --overlap would give every world the same GPUs. */
static bool prepare_inside_step(struct rf_run *run, struct rf_message *error)
{
    struct rf_span tasks = rf_span_of(getenv("SLURM_STEP_NUM_TASKS"));

    if (!rf_span_is(tasks, "1") && !getenv("SLURM_PTY_PORT"))
        return RF_FAIL(error,
                       "srun has started rankfit run %.*s times; call it once, without srun, from "
                       "the batch script or under salloc",
                       RF_SHOWN(tasks));
    if (run->job->node_count == 1)
        return rf_local_prepare(run, error);
    if (run->request.world_count > 1)
        return RF_FAIL(error,
                       "an srun step holds this job's GPUs, so several worlds cannot have their "
                       "own; call rankfit run from the batch script or under salloc");
    return rf_steps_prepare(run, error);
}

static bool prepare(struct rf_run *run, const struct rf_arguments *arguments,
                    struct rf_message *error)
{
    const struct rf_allocation *job = run->job;

    rf_request_init(&run->request);
    if (job && job->has_plan) {
        run->request = job->plan.request;
        /* Slurm has had its choice from a range of nodes, and the world is all of the GPUs. */
        if (job->plan.keeps_tasks && job->node_count != job->plan.layout.grid.nodes)
            run->request.world_count = 0;
    }
    /* Under Mode=advise, or with no job_submit plugin, the job has its options but no plan. */
    if ((job && !job->has_plan &&
         !rf_request_inherit(&run->request, getenv(RF_REQUEST_VARIABLE), error)) ||
        !rf_request_set_all(&run->request, arguments->request, error))
        return false;
    if (run->request.is_search && !arguments->request[RF_OPTION_WORLD_SIZES])
        return RF_FAIL(error, "rankfit run starts no search; use `rankfit search FILE`, "
                              "or give --dp-world-sizes");
    rf_request_learn_workers(&run->request);
    if (!job)
        return rf_local_prepare(run, error);
    /* Beside SLURM_CPU_BIND_TYPE it is an enclosing step's result, not the user's wish. */
    if (!run->cpu_bind && !job->inside_step && !getenv("SLURM_CPU_BIND_TYPE"))
        run->cpu_bind = getenv("SLURM_CPU_BIND");
    return job->inside_step ? prepare_inside_step(run, error) : rf_steps_prepare(run, error);
}

static bool choose_container(const struct rf_run *run, const struct rf_arguments *arguments,
                             struct rf_pyxis *pyxis, struct rf_message *error)
{
    bool makes_steps = run->worlds[0].starter == RF_START_BY_SRUN;

    *pyxis = (struct rf_pyxis){arguments->flags[FLAG_IMAGE], arguments->flags[FLAG_MOUNTS],
                               arguments->flags[FLAG_WORKDIR]};
    for (int flag = FLAG_IMAGE; flag <= FLAG_WORKDIR; flag++)
        if (arguments->flags[flag] && !arguments->flags[flag][0])
            return RF_FAIL(error, "--%s is empty; give it a value, or leave it out",
                           flags[flag].name);
    if (makes_steps)
        rf_pyxis_inherit(pyxis);
    if (!pyxis->image && (pyxis->mounts || pyxis->workdir))
        return RF_FAIL(error, "--%s needs a container; add --container-image",
                       flags[pyxis->mounts ? FLAG_MOUNTS : FLAG_WORKDIR].name);
    if (pyxis->image && !makes_steps)
        return RF_FAIL(error,
                       "pyxis makes containers for job steps alone; call rankfit run from a batch "
                       "script or under salloc, or begin the command with `apptainer exec`");
    return !pyxis->image || rf_pyxis_is_there(error);
}

static bool prepare_and_record(struct rf_run *run, const struct rf_arguments *arguments,
                               struct rf_message *error)
{
    const struct rf_request *request = &run->request;
    struct rf_pyxis pyxis;
    uint32_t needed = 0;

    if (!prepare(run, arguments, error) || !choose_container(run, arguments, &pyxis, error))
        return false;
    for (uint32_t i = 0; i < request->world_count; i++)
        for (uint32_t rank = 0; rank < request->world_sizes[i]; rank++)
            needed += rf_training_need(
                &request->training,
                rf_training_loads(&request->training, request->world_sizes[i], rank));
    rf_recording_open(&(struct rf_recorded){.allocation = run->job,
                                            .gpus = rf_request_ranks(request),
                                            .planned_cpus = needed,
                                            .name = basename(run->command[0]),
                                            .report = request->training.report,
                                            .notify = rf_say});
    for (uint32_t i = 0; i < request->world_count; i++)
        rf_recording_add_world(&run->worlds[i], rf_message_of("world %u", i).text, RF_UNSET,
                               RF_UNSET);
    return !pyxis.image || rf_pyxis_contain(&pyxis, NULL, run, error);
}

static int start(struct rf_run *run, const struct rf_arguments *arguments)
{
    struct rf_message error;
    uint32_t failed = 0;

    if (!prepare_and_record(run, arguments, &error) || !rf_run_to_end(run, &error))
        return RF_QUIT(run->is_machine_at_fault ? RF_EXIT_FAILED : RF_EXIT_BAD_INPUT, "%s",
                       error.text);
    for (uint32_t i = 0; i < run->request.world_count; i++)
        failed += run->worlds[i].result.failed;
    if (failed && run->request.world_count > 1)
        rf_say("%u of %u worlds failed", failed, run->request.world_count);
    return failed ? RF_EXIT_FAILED : RF_EXIT_DONE;
}

int rf_run_command(int argc, char **argv)
{
    struct rf_arguments arguments;
    struct rf_message message;
    struct rf_allocation job = {0};
    struct rf_run run = {.notify = rf_say};
    uint32_t job_id = 0;
    int status;

    if (!rf_arguments_parse(&syntax, argc, argv, &arguments, &status))
        return status;
    run.command = arguments.operands;
    run.cpu_bind = arguments.flags[FLAG_CPU_BIND];
    if (!run.command[0])
        return RF_QUIT(RF_EXIT_BAD_INPUT, "no command; use rankfit run [options] -- COMMAND");
    if (rf_launcher_in(run.command))
        return RF_QUIT(RF_EXIT_BAD_INPUT,
                       "rankfit run starts each rank itself, as %s would; "
                       "use `rankfit run -- python SCRIPT`",
                       rf_launcher_in(run.command));

    rf_signals_restore_defaults();
    rf_process_withdraw_exports();
    if (rf_environment_pins_threads(environ, &message))
        rf_say("%s", message.text);

    run.environment = rf_env_copy(NULL);
    rf_training_name_adopt(run.command);
    if (rf_span_to_count(rf_span_of(getenv("SLURM_JOB_ID")), UINT32_MAX, &job_id))
        run.job = &job;
    if (!run.job || rf_allocation_read(job_id, &job, &message))
        status = start(&run, &arguments);
    else
        status = RF_QUIT(RF_EXIT_FAILED, "%s", message.text);
    if (rf_recording_close())
        rf_report_summarise(rf_recording_folder());
    rf_summary_close(rf_recording_folder());
    rf_run_clear(&run);
    rf_allocation_clear(&job);
    return status;
}
