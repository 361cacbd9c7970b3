#include "planner/ranks/rank_environment.h"

#include <stdlib.h>

#include "lib/base/arithmetic.h"
#include "planner/ranks/job_size.h"
#include "planner/sizing/raising.h"

/* An empty value is what `export NAME=$UNSET` leaves, and nobody's choice. */
static bool is_set(const struct rf_variables *variables, const char *name)
{
    const char *own = rf_variables_inherited(variables, name);

    return own && own[0];
}

static void export_unless_set(struct rf_variables *variables, const char *name, const char *value)
{
    if (!is_set(variables, name))
        rf_variables_export(variables, name, value);
}

static void export_count_unless_set(struct rf_variables *variables, const char *name,
                                    uint32_t value)
{
    if (!is_set(variables, name))
        rf_variables_export_count(variables, name, value);
}

static void export_if_known(struct rf_variables *variables, const char *name, uint64_t value)
{
    if (value)
        rf_variables_export_count(variables, name, value);
}

static void export_training(const struct rf_training *training, uint32_t workers,
                            struct rf_batch batch, struct rf_variables *variables)
{
    rf_variables_export_count(variables, "RANKFIT_WORKERS", workers);
    export_if_known(variables, "RANKFIT_GLOBAL_BATCH", batch.global);
    export_if_known(variables, "RANKFIT_MICRO_BATCH", batch.micro);
    export_if_known(variables, "RANKFIT_ACCUMULATION_STEPS", batch.accumulation_steps);
    rf_variables_export_count(variables, "RANKFIT_TENSOR_PARALLEL", training->tensor_parallel);
    rf_variables_export_count(variables, "RANKFIT_PIPELINE_PARALLEL", training->pipeline_parallel);
}

/* Ranks that the plan expects to load nothing get the count too. If they do load, as
 * tensor-parallel ranks may, they must draw the same samples. The job's id lets the probe ignore a
 * copy that another job has inherited, where no plugin removes it. */
static void export_loader(const struct rf_training *training, struct rf_variables *variables)
{
    const char *job = rf_variables_inherited(variables, "SLURM_JOB_ID");
    bool tunes = training->origin == RF_ORIGIN_AUTO;
    struct rf_message value =
        rf_message_of("mode=%s;workers=%u;auto=%d;job=%.20s",
                      training->loader_mode == RF_LOADER_FORCE ? "force" : "set", training->workers,
                      tunes, job ? job : "");

    if (training->origin == RF_ORIGIN_DEFAULT || training->loader_mode == RF_LOADER_KEEP ||
        (training->workers == 0 && !tunes))
        rf_variables_unset(variables, RF_LOADER_VARIABLE);
    else
        rf_variables_export(variables, RF_LOADER_VARIABLE, value.text);
}

/* A job may have more GPUs on a node than its world has ranks there. */
static void show_only(uint32_t gpus, struct rf_variables *variables)
{
    for (const char *const *name = rf_visible_gpu_variables; *name; name++) {
        const char *ids = rf_variables_inherited(variables, *name);
        struct rf_span shown = rf_visible_gpu_range(ids, 0, gpus);

        if (rf_visible_gpu_count(ids) > gpus)
            rf_variables_set(variables, *name, "%.*s", (int)shown.length, shown.at);
    }
}

static void export_torchrun_shape(uint32_t nodes, uint32_t ranks_per_node, uint32_t node,
                                  struct rf_variables *variables)
{
    export_count_unless_set(variables, "PET_NNODES", nodes);
    export_count_unless_set(variables, "PET_NPROC_PER_NODE", ranks_per_node);
    export_count_unless_set(variables, "PET_NODE_RANK", node);
}

static void export_master(const struct rf_launch *launch, bool for_torchrun,
                          struct rf_variables *variables)
{
    struct rf_message port = rf_message_of("%u", launch->port);
    const char *const planned[] = {launch->address, port.text};
    static const char *const names[][2] = {{"MASTER_ADDR", "PET_MASTER_ADDR"},
                                           {"MASTER_PORT", "PET_MASTER_PORT"}};

    for (size_t i = 0; i < RF_COUNT_OF(names); i++) {
        const char *own = rf_variables_inherited(variables, names[i][0]);
        bool keep_own = launch->only_world && own && own[0];

        if (!keep_own)
            rf_variables_export(variables, names[i][0], planned[i]);
        /* On one node, torchrun finds a free port itself if it is given none. */
        if (for_torchrun && launch->nodes > 1)
            export_unless_set(variables, names[i][1], keep_own ? own : planned[i]);
    }
}

static void export_rank(const struct rf_launch *launch, const struct rf_task *task,
                        struct rf_variables *variables)
{
    rf_variables_export_count(variables, "RANK", task->ranks[task->local_rank]);
    rf_variables_export_count(variables, "WORLD_SIZE", launch->world_size);
    rf_variables_export_count(variables, "LOCAL_RANK", task->local_rank);
    rf_variables_export_count(variables, "LOCAL_WORLD_SIZE", rf_launch_ranks_per_node(launch));
    rf_variables_export_count(variables, "GROUP_RANK", task->node);
    rf_variables_export_count(variables, "GROUP_WORLD_SIZE", launch->nodes);
}

static bool is_rank(const struct rf_launch *launch)
{
    return !launch->for_launcher || rf_launch_ranks_per_node(launch) == 1;
}

static void export_for_torchrun(const struct rf_launch *launch, const struct rf_task *task,
                                struct rf_variables *variables)
{
    if (is_rank(launch))
        export_rank(launch, task, variables);
    if (launch->for_launcher)
        export_torchrun_shape(launch->nodes, rf_launch_ranks_per_node(launch), task->node,
                              variables);
    export_master(launch, launch->for_launcher, variables);
    export_unless_set(variables, "OMP_NUM_THREADS", "1");
}

void rf_environment_of_srun_task(const struct rf_launch *launch, const struct rf_task *task,
                                 struct rf_variables *variables)
{
    const struct rf_training *training = &launch->training;
    bool loads = !is_rank(launch) ||
                 rf_training_loads(training, launch->world_size, task->ranks[task->local_rank]);

    show_only(rf_launch_ranks_per_node(launch), variables);
    if (!training->no_variables)
        export_for_torchrun(launch, task, variables);
    rf_variables_export(variables, "RANKFIT_RENDEZVOUS_SECRET", launch->run_id);
    rf_variables_export_count(variables, "RANKFIT_WORLD", launch->world);
    export_training(training, loads ? training->workers : 0,
                    rf_training_batch(training, launch->world_size), variables);
    export_loader(training, variables);
    rf_variables_seal(variables);
}

void rf_environment_of_task(const struct rf_launch *launch, const struct rf_task *task,
                            struct rf_variables *variables)
{
    if (is_rank(launch) && !launch->training.no_variables)
        rf_variables_export(variables, "TORCHELASTIC_RUN_ID", launch->run_id);
    rf_environment_of_srun_task(launch, task, variables);
}

/* What differs between the worlds is 0. */
static struct rf_batch shared_batch(const struct rf_request *request)
{
    struct rf_batch shared = rf_training_batch(&request->training, request->world_sizes[0]);

    for (uint32_t i = 1; i < request->world_count; i++) {
        struct rf_batch batch = rf_training_batch(&request->training, request->world_sizes[i]);

        shared.global *= batch.global == shared.global;
        shared.micro *= batch.micro == shared.micro;
        shared.accumulation_steps *= batch.accumulation_steps == shared.accumulation_steps;
    }
    return shared;
}

void rf_environment_of_script(const struct rf_plan *plan, bool on_the_jobs_node,
                              struct rf_variables *variables)
{
    const struct rf_request *request = &plan->request;
    const struct rf_training *training = &request->training;

    export_training(training, training->workers, shared_batch(request), variables);
    if (on_the_jobs_node)
        export_loader(training, variables);
    if (rf_request_is_one_world(request))
        rf_variables_export_count(variables, "RANKFIT_WORLD", 0);
    if (rf_request_is_one_world(request) && plan->layout.grid.nodes == 1 && on_the_jobs_node &&
        !plan->keeps_tasks && !training->no_variables)
        export_torchrun_shape(1, request->world_sizes[0], 0, variables);
    rf_variables_seal(variables);
}

void rf_environment_of_options(const char *const values[RF_OPTION_COUNT],
                               struct rf_variables *variables)
{
    struct rf_text text = RF_TEXT((size_t)2 * RF_MAX_OPTION_LENGTH);

    for (int i = 0; i < RF_OPTION_COUNT; i++)
        if (values[i] && i != RF_OPTION_SEARCH)
            rf_text_add(&text, "%s%s=%s", text.length ? ";" : "", rf_options[i].name, values[i]);
    if (text.length)
        rf_variables_set(variables, RF_REQUEST_VARIABLE, "%s", text.data);
    else
        rf_variables_unset(variables, RF_REQUEST_VARIABLE);
}

void rf_environment_guard_task(const struct rf_launch *launch, const struct rf_task *task,
                               const char *started_by, struct rf_variables *variables)
{
    uint32_t tasks = launch->for_launcher ? launch->nodes : launch->world_size;

    if (tasks == 1 || launch->training.no_variables) {
        rf_variables_unset(variables, RF_GUARD_VARIABLE);
        return;
    }
    rf_variables_set(
        variables, RF_GUARD_VARIABLE,
        "started_by=%s;number=%u;local_number=%u;node=%u;tasks=%u;nodes=%u;world_size=%u;"
        "address=%s;port=%u",
        started_by, launch->for_launcher ? task->node : task->ranks[task->local_rank],
        task->local_rank, task->node, tasks, launch->nodes, launch->world_size, launch->address,
        launch->port);
}

void rf_environment_guard_script(const struct rf_plan *plan, struct rf_variables *variables)
{
    if (plan->keeps_tasks || !rf_request_is_one_world(&plan->request) ||
        plan->request.training.no_variables || rf_plan_tasks(plan) == 1)
        return;
    rf_variables_set(variables, RF_GUARD_VARIABLE, "started_by=sbatch");
}

void rf_environment_of_flags(const struct rf_plan *plan, struct rf_variables *variables)
{
    uint32_t tasks = rf_plan_tasks(plan);

    rf_environment_without_replaced_flags(variables);
    rf_variables_set(variables, "SLURM_NTASKS", "%u", tasks);
    rf_variables_set(variables, "SLURM_NPROCS", "%u", tasks);
    rf_variables_set(variables, "SLURM_NTASKS_PER_NODE", "%u", plan->layout.tasks_per_node);
    rf_variables_set(variables, "SLURM_CPUS_PER_TASK", "%u", plan->cpus_per_task);
}

void rf_environment_of_raised_job(const struct rf_plan *plan, struct rf_variables *variables)
{
    uint32_t nodes, *slots = rf_job_cpus_per_node(variables->inherited, &nodes);
    struct rf_text list = RF_TEXT(4096);

    for (uint32_t i = 0; slots && i < nodes; i++)
        slots[i] = rf_raised_slots(plan, slots[i],
                                   rf_max(plan->own_cpus_per_task, 1) * plan->cpu_multiplier);
    for (uint32_t first = 0, end = 1; slots && first < nodes; first = end++) {
        while (end < nodes && slots[end] == slots[first])
            end++;
        rf_text_add(&list, "%s%u", first ? "," : "", slots[first]);
        if (end - first > 1)
            rf_text_add(&list, "(x%u)", end - first);
    }
    free(slots);
    /* Where a flag counts the tasks, the variable follows that and not the CPUs. */
    if (list.length && !list.cut && !is_set(variables, "SLURM_NTASKS") &&
        !is_set(variables, "SLURM_NTASKS_PER_NODE") && !is_set(variables, "SLURM_NTASKS_PER_GPU") &&
        !is_set(variables, "SLURM_GPUS_PER_TASK"))
        rf_variables_set(variables, "SLURM_TASKS_PER_NODE", "%s", list.data);
}

void rf_environment_without_replaced_flags(struct rf_variables *variables)
{
    static const char *const names[] = {
        "SLURM_CPUS_PER_GPU",   "SLURM_GPUS_PER_TASK",   "SLURM_TRES_PER_TASK", "SLURM_TRES_BIND",
        "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_GPU_BIND",
    };

    for (size_t i = 0; i < RF_COUNT_OF(names); i++)
        rf_variables_unset(variables, names[i]);
}

bool rf_environment_pins_threads(char *const *environment, struct rf_message *warning)
{
    static const char *const names[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"};

    for (size_t i = 0; i < RF_COUNT_OF(names); i++) {
        struct rf_span value =
            rf_span_trim(rf_span_of(rf_environment_value(environment, names[i])));

        if (rf_span_is_any_case(value, "false")) /* OMP_PROC_BIND=false overrules the others */
            return false;
        if (value.length) {
            rf_message_set(warning,
                           "%s=%.*s makes OpenMP pin each rank, and the loader workers that it "
                           "forks, to one core; unset it",
                           names[i], RF_SHOWN(value));
            return true;
        }
    }
    return false;
}
