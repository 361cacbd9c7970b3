#include "plugin/job_submit/resize.h"

#include <string.h>

#include "lib/base/arithmetic.h"
#include "lib/job/release.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/variables.h"
#include "planner/sizing/describe.h"
#include "plugin/job_submit/job_request.h"

static void replace_field(char **field, char *value)
{
    slurm_xfree((void **)field);
    *field = value;
}

void rf_append_to_field(char **field, const char *separator, const char *text)
{
    if (*field && **field)
        replace_field(field, slurm_xstrdup_printf("%s%s%s", *field, separator, text));
    else
        replace_field(field, slurm_xstrdup(text));
}

/* Keeps the other resources of a list. From 23.02 it also repeats --cpus-per-task, as cpu. */
static void drop_cpus(char **field, bool and_gpus)
{
    struct rf_span rest = rf_span_of(*field), entry;
    char *kept = NULL;

    while (rf_span_next(&rest, ",;", &entry)) {
        struct rf_span as_gpus = entry, as_cpus = entry;
        struct rf_gpus gpus;
        char text[RF_MAX_OPTION_LENGTH];

        if (!(and_gpus && rf_gpus_next(&as_gpus, RF_GPUS_AMONG_RESOURCES, &gpus)) &&
            !rf_span_skip(&as_cpus, "cpu") && entry.length &&
            rf_span_copy(entry, text, sizeof(text)))
            rf_append_to_field(&kept, ",", text);
    }
    replace_field(field, kept);
}

/* Only a batch job brings its environment to the controller. */
static uint32_t find_variable(const job_desc_msg_t *job, const char *name)
{
    uint32_t i = job->script && job->environment ? 0 : job->env_size;

    while (i < job->env_size && !rf_entry_value(job->environment[i], name))
        i++;
    return i;
}

static void set_variable(job_desc_msg_t *job, const char *name, const char *value)
{
    uint32_t i = find_variable(job, name);

    if (!job->script || !job->environment)
        return;
    if (i == job->env_size) {
        slurm_xrecalloc((void **)&job->environment, (size_t)job->env_size + 2, sizeof(char *), true,
                        false, __FILE__, __LINE__, __func__);
        job->environment[job->env_size++] = NULL;
        job->environment[job->env_size] = NULL;
    }
    replace_field(&job->environment[i], slurm_xstrdup_printf("%s=%s", name, value));
}

/* Slurm refuses GPUs with a type beside others without, in a job and in its steps. */
static void add_gpu_type(job_desc_msg_t *job, char **field, const char *variable, const char *type,
                         uint32_t count)
{
    drop_cpus(field, true);
    if (find_variable(job, variable) < job->env_size)
        set_variable(job, variable, rf_message_of("%s:%u", type, count).text);
}

static void set_gpus(job_desc_msg_t *job, const struct rf_job_flags *job_flags,
                     const struct rf_proposal *proposal)
{
    struct rf_text text = RF_TEXT(RF_NAME_SIZE + 32);
    const char *type = proposal->gpu_type;
    struct rf_gpus own;

    if (type[0] && !job_flags->gpus.type[0])
        add_gpu_type(job, &job->tres_per_job, "SLURM_GPUS", type, rf_plan_gpus(&proposal->plan));
    if (type[0] && !job_flags->gpus_per_node.type[0])
        add_gpu_type(job, &job->tres_per_node, "SLURM_GPUS_PER_NODE", type,
                     proposal->plan.layout.grid.gpus_per_node);
    if (rf_gpus_parse(job->tres_per_node, RF_GPUS_AMONG_RESOURCES, &own) && !own.named) {
        rf_text_add(&text, RF_GPU_RESOURCE ":");
        rf_describe_gpus(proposal, &text);
        rf_append_to_field(&job->tres_per_node, ",", text.data);
    }
    /* Any binding would hide the other ranks' GPUs from NCCL. */
    if (job->tres_bind && strstr(job->tres_bind, "gpu"))
        replace_field(&job->tres_bind, NULL);
    drop_cpus(&job->tres_per_task, true);
    job->ntasks_per_tres = NO_VAL16;
    if (job_flags->cpus_per_gpu)
        replace_field(&job->cpus_per_tres, NULL);
}

static void lay_out(job_desc_msg_t *job, const struct rf_job_flags *job_flags,
                    const struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    const struct rf_layout *layout = &plan->layout;

    job->min_nodes = job->max_nodes = layout->grid.nodes;
    job->ntasks_per_node = (uint16_t)layout->tasks_per_node;
    job->num_tasks = rf_plan_tasks(plan);
    job->cpus_per_task = (uint16_t)plan->cpus_per_task;
    job->pn_min_cpus = (uint16_t)rf_plan_task_cpus(plan);
    job->min_cpus = job->num_tasks * plan->cpus_per_task;
    job->bitflags |= JOB_CPUS_SET | JOB_NTASKS_SET;
    set_gpus(job, job_flags, proposal);
    if (proposal->excluded_nodes[0])
        rf_append_to_field(&job->exc_nodes, ",", proposal->excluded_nodes);
    /* Slurm's default partition may not be the one that the plan is for. */
    replace_field(&job->partition, slurm_xstrdup(proposal->partitions));
}

/* Sets all that sbatch would have set for --cpus-per-task. */
static void set_cpus_per_task(job_desc_msg_t *job, const struct rf_job_flags *job_flags,
                              uint32_t tasks, uint32_t cpus)
{
    const char *among_resources = rf_release_cpus_among_resources(RF_SLURM_RELEASE);

    job->cpus_per_task = (uint16_t)cpus;
    job->pn_min_cpus = (uint16_t)rf_min(
        rf_max(rf_product(cpus, rf_max(job_flags->tasks_per_node, 1)), job_flags->cpus_per_node),
        NO_VAL16 - 1);
    job->min_cpus = rf_max(job->min_cpus == NO_VAL ? 0 : job->min_cpus, rf_product(tasks, cpus));
    job->bitflags |= JOB_CPUS_SET;
    set_variable(job, "SLURM_CPUS_PER_TASK", rf_message_of("%u", cpus).text);
    if (!among_resources[0])
        return;
    drop_cpus(&job->tres_per_task, false);
    replace_field(&job->tres_per_task,
                  slurm_xstrdup_printf("%s%u%s%s", among_resources, cpus,
                                       job->tres_per_task ? "," : "",
                                       job->tres_per_task ? job->tres_per_task : ""));
    set_variable(job, "SLURM_TRES_PER_TASK", job->tres_per_task);
}

static void raise_cpus(job_desc_msg_t *job, const struct rf_job_flags *job_flags,
                       const struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    const struct rf_raised_flags *raised = &proposal->raised;
    uint32_t per_gpu = plan->cpus_per_gpu || rf_release_spreads_tasks_by_gpus(RF_SLURM_RELEASE)
                           ? plan->cpus_per_gpu
                           : raised->cpus_per_gpu_if_packed;

    if (per_gpu)
        replace_field(&job->cpus_per_tres, slurm_xstrdup_printf(RF_GPU_RESOURCE ":%u", per_gpu));
    if (job_flags->cpus_per_gpu) {
        set_variable(job, "SLURM_CPUS_PER_GPU", rf_message_of("%u", plan->cpus_per_gpu).text);
        /* Slurm derives it anew from --gpus-per-task. srun would refuse a variable for both. */
        job->cpus_per_task = plan->cpus_per_task > 1 ? (uint16_t)plan->cpus_per_task : NO_VAL16;
    } else if (plan->cpus_per_task > 1) {
        /* srun and salloc have given the flag already, and derived other fields from it. */
        uint32_t given = job->cpus_per_task == NO_VAL16 ? 0 : job->cpus_per_task;

        set_cpus_per_task(job, job_flags, raised->counted_tasks,
                          rf_max(plan->cpus_per_task, given));
    }
    if (raised->tasks_per_node)
        job->ntasks_per_node = (uint16_t)raised->tasks_per_node;
    if (raised->min_nodes)
        job->min_nodes = raised->min_nodes;
    if (raised->max_nodes) {
        job->max_nodes = raised->max_nodes;
        job->bitflags |= USE_MIN_NODES;
    }
}

void rf_resize_job(job_desc_msg_t *job, const struct rf_job_flags *job_flags,
                   const struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    struct rf_text text = RF_TEXT(RF_ENCODED_PLAN_SIZE);

    rf_plan_encode(plan, &text);
    rf_append_to_field(&job->admin_comment, " ", text.data);
    /* The batch script's hook cannot ask slurmctld for the plan. */
    set_variable(job, RF_PLAN_VARIABLE, text.data);
    if (!plan->keeps_tasks)
        lay_out(job, job_flags, proposal);
    else if (plan->cpus_before)
        raise_cpus(job, job_flags, proposal);
    rf_job_drop_request(job);
}
