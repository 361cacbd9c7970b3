#include "plugin/job_submit/resize.h"

#include <string.h>

#include "planner/describe.h"
#include "planner/encoding.h"
#include "plugin/protocol.h"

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
static void drop_gpus_and_cpus(char **field)
{
    struct rf_span rest = rf_span_of(*field), entry;
    char *kept = NULL;

    while (rf_span_next(&rest, ",;", &entry)) {
        struct rf_span as_gpus = entry, as_cpus = entry;
        struct rf_gpus gpus;
        char text[RF_MAX_OPTION_LENGTH];

        if (!rf_gpus_next(&as_gpus, RF_GPUS_AMONG_RESOURCES, &gpus) &&
            !rf_span_skip(&as_cpus, "cpu") && entry.length &&
            rf_span_copy(entry, text, sizeof(text)))
            rf_append_to_field(&kept, ",", text);
    }
    replace_field(field, kept);
}

static void set_gpus(job_desc_msg_t *job, const struct rf_stated *stated, uint32_t gpus_per_node)
{
    char buffer[RF_NAME_SIZE + 32];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct rf_gpus own;

    if (rf_gpus_parse(job->tres_per_node, RF_GPUS_AMONG_RESOURCES, &own) && !own.named) {
        rf_text_add(&text, RF_GPU_RESOURCE ":");
        rf_describe_gpus(stated, gpus_per_node, &text);
        rf_append_to_field(&job->tres_per_node, ",", buffer);
    }
    /* GPUs per task would hide the other ranks' GPUs from NCCL. */
    if (stated->gpus_per_task.named || stated->tasks_per_gpu)
        replace_field(&job->tres_bind, NULL);
    drop_gpus_and_cpus(&job->tres_per_task);
    job->ntasks_per_tres = NO_VAL16;
    if (stated->cpus_per_gpu)
        replace_field(&job->cpus_per_tres, NULL);
}

/* The batch script's hook cannot ask slurmctld for the plan, so it travels in the environment. */
static void add_to_environment(job_desc_msg_t *job, const char *encoded)
{
    for (uint32_t i = 0; i < job->env_size; i++) {
        struct rf_span entry = {job->environment[i], 0};

        entry.length = entry.at ? strnlen(entry.at, sizeof(RF_PLAN_VARIABLE)) : 0;
        if (rf_span_is(entry, RF_PLAN_VARIABLE "=")) {
            replace_field(&job->environment[i],
                          slurm_xstrdup_printf(RF_PLAN_VARIABLE "=%s", encoded));
            return;
        }
    }
    slurm_xrecalloc((void **)&job->environment, (size_t)job->env_size + 2, sizeof(char *), true,
                    false, __FILE__, __LINE__, __func__);
    job->environment[job->env_size++] = slurm_xstrdup_printf(RF_PLAN_VARIABLE "=%s", encoded);
    job->environment[job->env_size] = NULL;
}

/* The plan has all that they said, and slurmctld would hold them for as long as it holds the job.
 */
static void drop_request(job_desc_msg_t *job)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < job->spank_job_env_size; i++) {
        char *entry = job->spank_job_env[i];

        job->spank_job_env[i] = NULL;
        if (entry &&
            strncmp(entry, RF_OPTION_VARIABLE_PREFIX, strlen(RF_OPTION_VARIABLE_PREFIX)) == 0)
            slurm_xfree((void **)&entry);
        else
            job->spank_job_env[kept++] = entry;
    }
    job->spank_job_env_size = kept;
    if (kept == 0)
        slurm_xfree((void **)&job->spank_job_env);
}

void rf_resize_job(job_desc_msg_t *job, const struct rf_stated *stated,
                   const struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    const struct rf_layout *layout = &plan->layout;
    char encoded[RF_ENCODED_PLAN_SIZE];
    struct rf_text text = rf_text_in(encoded, sizeof(encoded));

    job->min_nodes = job->max_nodes = layout->grid.nodes;
    job->ntasks_per_node = (uint16_t)layout->tasks_per_node;
    job->num_tasks = layout->grid.nodes * layout->tasks_per_node;
    job->cpus_per_task = (uint16_t)plan->cpus_per_task;
    job->pn_min_cpus = (uint16_t)(layout->tasks_per_node * plan->cpus_per_task);
    job->min_cpus = job->num_tasks * plan->cpus_per_task;
    job->bitflags |= JOB_CPUS_SET | JOB_NTASKS_SET;
    set_gpus(job, stated, layout->grid.gpus_per_node);
    /* Slurm's default partition may not be the one that the plan is for. */
    replace_field(&job->partition, slurm_xstrdup(proposal->partitions));

    rf_plan_encode(plan, &text);
    rf_append_to_field(&job->admin_comment, " ", encoded);
    if (job->script && job->environment)
        add_to_environment(job, encoded);
    drop_request(job);
}
