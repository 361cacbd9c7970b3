#include "lib/job/raised_step.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/job/cpus_flag.h"
#include "lib/job/release.h"
#include "lib/node/process.h"
#include "planner/ranks/job_size.h"
#include "planner/request/nodelist.h"
#include "planner/sizing/raising.h"

/* The step as it would be in the job without rankfit. */
struct plain_step {
    uint32_t nodes;
    uint32_t tasks;
    uint32_t cpus_per_task; /* 0 if nothing gives srun one */
    bool counts_tasks;      /* otherwise srun derives them from the nodes and the CPUs */
    bool is_exact;          /* it takes its tasks' CPUs, and not all of the job's */
    bool shares_gpus;       /* it asks for some of them, or overlaps */
    bool has_whole_nodes;   /* all of their tasks and GPUs, so no other step runs beside it */
    uint32_t slots;         /* how many of its tasks would have fitted on its nodes */
    uint32_t slot_cpus;     /* the most that each of those can have now */
    uint64_t job_cpus;      /* of the raised job; 0 if they are not known */
    bool has_unequal_nodes;
};

static bool goes_by_gpu(const struct rf_command_line *line)
{
    return rf_command_line_find(line, RF_FLAG_CPUS_PER_GPU) || getenv("SLURM_CPUS_PER_GPU") ||
           getenv("SALLOC_CPUS_PER_GPU");
}

static uint32_t first_given(uint32_t one, uint32_t other)
{
    return one ? one : other;
}

/* Fills in what follows from the CPUs of the job's nodes. An srun that makes the job does not know
 * them yet, and has only the plan to go by. */
static void measure_job(const struct rf_plan *plan, struct plain_step *step)
{
    uint32_t nodes, *cpus = rf_job_cpus_per_node(environ, &nodes);

    for (uint32_t i = 0; cpus && i < nodes; i++) {
        step->job_cpus += cpus[i];
        step->has_unequal_nodes |= cpus[i] != cpus[0];
    }
    step->slot_cpus = UINT32_MAX;
    for (uint32_t i = 0; i < rf_min(step->nodes, RF_MAX_RANKS); i++) {
        uint32_t own = cpus && i < nodes ? cpus[i] : UINT32_MAX;
        uint32_t slots = rf_raised_slots(plan, own, step->cpus_per_task);

        step->slots += slots;
        step->slot_cpus = rf_min(step->slot_cpus, own / slots);
    }
    free(cpus);
}

static struct plain_step read_step(const struct rf_plan *plan, const struct rf_command_line *line,
                                   uint32_t cpus_per_task)
{
    uint32_t job_nodes =
        first_given(rf_count_in_environment("SLURM_JOB_NUM_NODES"), plan->layout.grid.nodes);
    uint32_t job_tasks = first_given(rf_count_in_environment("SLURM_NTASKS"),
                                     rf_product(job_nodes, plan->layout.tasks_per_node));
    uint32_t nodes = first_given(rf_command_line_count(line, RF_FLAG_NODES),
                                 rf_nodelist_count(rf_command_line_find(line, RF_FLAG_NODE_LIST)));
    uint32_t per_node = rf_command_line_count(line, RF_FLAG_TASKS_PER_NODE);
    struct plain_step step = {
        .nodes = rf_min(first_given(nodes, job_nodes), job_nodes),
        .tasks = rf_command_line_count(line, RF_FLAG_TASKS),
        .cpus_per_task = cpus_per_task,
        .counts_tasks = true,
        .is_exact = cpus_per_task || RF_HAS_FLAG(line, RF_FLAG_EXACT, RF_FLAG_EXCLUSIVE) ||
                    getenv("SLURM_EXACT") || getenv("SLURM_EXCLUSIVE"),
    };

    measure_job(plan, &step);
    /* srun may ignore --ntasks-per-node beside the job's count. */
    if (!step.tasks && per_node)
        step.tasks =
            rf_max(rf_product(step.nodes, per_node), rf_count_in_environment("SLURM_NTASKS"));
    if (!step.tasks && (getenv("SLURM_NTASKS") || getenv("SLURM_NTASKS_PER_NODE") ||
                        getenv("SLURM_NTASKS_PER_GPU") || getenv("SLURM_GPUS_PER_TASK") ||
                        RF_HAS_FLAG(line, RF_FLAG_TASKS_PER_GPU)))
        step.tasks = job_tasks;
    if (!step.tasks) {
        step.counts_tasks = false;
        step.tasks = cpus_per_task ? step.slots : step.nodes;
    }
    step.shares_gpus = RF_HAS_FLAG(line, RF_FLAG_GRES, RF_FLAG_GPUS, RF_FLAG_GPUS_PER_NODE,
                                   RF_FLAG_GPUS_PER_TASK, RF_FLAG_OVERLAP);
    step.has_whole_nodes =
        !step.shares_gpus &&
        step.tasks == (step.nodes == job_nodes
                           ? job_tasks
                           : rf_product(step.nodes, plan->layout.tasks_per_node));
    return step;
}

/* The job's own value where the step's tasks are like the job's. Otherwise as many such tasks fit
 * into the raised job as did before. */
static uint32_t raised_cpus(const struct rf_plan *plan, const struct plain_step *step)
{
    uint32_t before = rf_max(step->cpus_per_task, 1);
    uint32_t slots = rf_max(plan->cpus_before / before, 1);

    if (!plan->cpus_per_gpu &&
        rf_divide_up(step->tasks, step->nodes) <= plan->layout.tasks_per_node &&
        (!step->is_exact || rf_product(rf_round_up(before, plan->cpus_per_core),
                                       plan->layout.tasks_per_node) >= plan->cpus_before))
        return plan->cpus_per_task;
    /* Under CPUs per GPU, some of the job's nodes may have fewer than its fullest. */
    return rf_max(rf_round_down(rf_min(rf_plan_cpus_after(plan) / slots,
                                       plan->cpus_per_gpu ? step->slot_cpus : UINT32_MAX),
                                plan->cpus_per_core),
                  before);
}

/* A step that would take all of the job's CPUs must not lose any to --cpus-per-task. Where it
 * loses none, the flag makes a site's binding to cores give each task all of its own. On
 * unequal nodes it also holds the tasks to the CPUs, which only tasks of one CPU were before. */
static bool fills_job(const struct rf_plan *plan, const struct plain_step *step)
{
    return step->has_whole_nodes && (uint64_t)step->tasks * plan->cpus_per_task == step->job_cpus &&
           (plan->own_cpus_per_task <= 1 || !step->has_unequal_nodes);
}

/* The job's memory may be fixed, so a step whose CPUs have grown keeps the memory that it had. */
static void write_memory(const struct rf_command_line *line, uint32_t before, uint32_t after,
                         struct rf_text *flags)
{
    uint32_t memory;

    if (after > before &&
        rf_span_to_mebibytes(rf_span_of(rf_command_line_find(line, RF_FLAG_MEMORY_PER_CPU)),
                             &memory) &&
        memory)
        rf_text_add(flags, " --mem-per-cpu=%uM",
                    rf_max((uint32_t)((uint64_t)memory * before / after), 1));
}

void rf_raised_step_shape(const struct rf_plan *plan, struct rf_srun_call *call)
{
    const struct rf_command_line *line = call->line;
    uint32_t typed = rf_srun_typed_cpus_per_task(line),
             own = plan->own_cpus_per_task * plan->cpu_multiplier;
    uint32_t inherited = rf_release_steps_inherit_cpus(call->release)
                             ? rf_count_in_environment("SLURM_CPUS_PER_TASK")
                             : 0;
    uint32_t asked = first_given(typed, inherited), cpus = asked;
    /* The job's new value has come through SLURM_CPUS_PER_TASK, and stands for its old one. */
    bool asks_for_jobs = !plan->cpus_per_gpu && asked == plan->cpus_per_task;
    struct plain_step step;
    bool changes_cpus;

    if (!plan->cpus_before || RF_HAS_FLAG(line, RF_FLAG_INTERACTIVE, RF_FLAG_OVERCOMMIT) ||
        (!typed && RF_HAS_FLAG(line, RF_FLAG_CPUS_PER_GPU)))
        return;
    step = read_step(plan, line, !asks_for_jobs ? asked : typed ? rf_max(own, 1) : own);
    /* Any other value is the user's share for one of several steps, unless it is the header's. */
    if (!plan->cpus_per_gpu && (!asked || asks_for_jobs || (asked == own && step.has_whole_nodes)))
        cpus =
            step.is_exact || (fills_job(plan, &step) && !RF_HAS_FLAG(line, RF_FLAG_MEMORY_PER_CPU))
                ? raised_cpus(plan, &step)
                : 0;
    else if (typed && !step.counts_tasks && !step.shares_gpus) /* its tasks have filled the nodes */
        cpus = raised_cpus(plan, &step);

    changes_cpus = cpus != asked && (cpus > 1 || asked);
    if (changes_cpus)
        rf_srun_replace_cpus_per_task(call, cpus);
    if (!step.counts_tasks && cpus && (changes_cpus || asked))
        rf_text_add(&call->overrides, " --ntasks=%u", step.tasks);
    if (goes_by_gpu(line) && !typed)
        write_memory(line, plan->cpus_before, rf_plan_cpus_after(plan), &call->overrides);
    else if (step.is_exact)
        write_memory(line, rf_max(step.cpus_per_task, 1), cpus, &call->overrides);
    call->is_changed |= call->overrides.length > 0;
}

void rf_raised_job_write_flags(const struct rf_plan *plan, struct rf_srun_call *call, bool is_srun)
{
    const struct rf_command_line *line = call->line;
    struct plain_step step = read_step(plan, line, plan->own_cpus_per_task);
    bool is_implied = !step.counts_tasks && RF_HAS_FLAG(line, RF_FLAG_GPUS_PER_TASK);
    bool is_derived = is_srun && !step.counts_tasks && !is_implied;
    bool has_open_tasks =
        is_srun && step.nodes > 1 && !RF_HAS_FLAG(line, RF_FLAG_NODES, RF_FLAG_TASKS);

    if (!plan->cpus_before)
        return;
    if (plan->cpus_per_gpu && goes_by_gpu(line))
        rf_text_add(&call->overrides, " --cpus-per-gpu=%u", plan->cpus_per_gpu);
    /* A first --cpus-per-task could change the tasks, or leave them less than the job. job_submit
     * raises the job without it. */
    if (plan->cpus_per_gpu ||
        (!plan->own_cpus_per_task && (is_implied || has_open_tasks || plan->cpu_multiplier > 1)))
        return;
    rf_srun_replace_cpus_per_task(call,
                                  is_derived ? raised_cpus(plan, &step) : plan->cpus_per_task);
}
