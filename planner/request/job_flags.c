#include "planner/request/job_flags.h"

#include <string.h>

#include "lib/base/arithmetic.h"

static bool check_gpus(const struct rf_job_flags *job_flags, const struct rf_gpus *gpus,
                       struct rf_message *error)
{
    const char *type = rf_job_flags_gpu_type(job_flags);

    if (gpus->named && gpus->count == 0)
        return RF_FAIL(error, "the job asks for 0 GPUs, and each rank needs one; "
                              "leave the GPU flag out");
    if (gpus->mixed && gpus != &job_flags->gpus_per_node)
        return RF_FAIL(error, "several GPU types cannot be spread evenly over the nodes; "
                              "give them per node, as in --gres=gpu:TYPE:1,gpu:OTHER:3");
    if (gpus->type[0] && strcmp(gpus->type, type) != 0)
        return RF_FAIL(error, "the job names the GPU types %s and %s; keep one", type, gpus->type);
    return true;
}

bool rf_job_flags_check(const struct rf_job_flags *job_flags, struct rf_message *error)
{
    if (job_flags->overcommit)
        return RF_FAIL(error, "--overcommit would leave each node with one task's CPUs; "
                              "leave it out");
    return check_gpus(job_flags, &job_flags->gpus_per_node, error) &&
           check_gpus(job_flags, &job_flags->gpus, error) &&
           check_gpus(job_flags, &job_flags->gpus_per_task, error);
}

const char *rf_job_flags_gpu_type(const struct rf_job_flags *job_flags)
{
    if (job_flags->gpus_per_node.type[0])
        return job_flags->gpus_per_node.type;
    return job_flags->gpus.type[0] ? job_flags->gpus.type : job_flags->gpus_per_task.type;
}

static uint64_t implied_nodes(const struct rf_job_flags *job_flags)
{
    uint32_t gpus_per_node = job_flags->gpus_per_node.count;

    if (job_flags->min_nodes)
        return job_flags->min_nodes;
    if (job_flags->tasks && job_flags->tasks_per_node)
        return rf_divide_up(job_flags->tasks, job_flags->tasks_per_node);
    if (gpus_per_node && job_flags->tasks % gpus_per_node == 0)
        return rf_max(job_flags->tasks / gpus_per_node, 1);
    return 1;
}

uint64_t rf_job_flags_gpu_total(const struct rf_job_flags *job_flags)
{
    uint64_t nodes = implied_nodes(job_flags);
    uint32_t tasks = job_flags->tasks ? job_flags->tasks
                                      : rf_saturate(nodes * rf_max(job_flags->tasks_per_node, 1));

    if (job_flags->gpus.count)
        return job_flags->gpus.count;
    if (job_flags->gpus_per_node.count)
        return nodes * job_flags->gpus_per_node.count;
    if (job_flags->gpus_per_task.count)
        return (uint64_t)tasks * job_flags->gpus_per_task.count;
    return job_flags->tasks_per_gpu ? rf_divide_up(tasks, job_flags->tasks_per_gpu) : 0;
}

uint32_t rf_job_flags_memory_per_cpu(const struct rf_job_flags *job_flags, uint32_t by_default)
{
    /* Beside --mem-per-gpu, Slurm 22.05 still refuses a job whose default memory would not fit. */
    if (job_flags->memory_per_node || job_flags->all_memory)
        return 0;
    return job_flags->memory_per_cpu ? job_flags->memory_per_cpu : by_default;
}

struct rf_job_flags_size rf_job_flags_size(const struct rf_job_flags *job_flags)
{
    struct rf_job_flags_size size = {rf_max(job_flags->min_nodes, 1),
                                     rf_saturate(rf_job_flags_gpu_total(job_flags)), 0};
    uint32_t tasks = job_flags->tasks;

    if (!job_flags->min_nodes && tasks && job_flags->tasks_per_node)
        size.nodes = rf_divide_up(tasks, job_flags->tasks_per_node);
    if (!tasks && job_flags->tasks_per_gpu)
        tasks = rf_product(size.gpus, job_flags->tasks_per_gpu);
    if (!tasks)
        tasks = rf_product(size.nodes, rf_max(job_flags->tasks_per_node, 1));
    size.cpus = rf_max(rf_product(tasks, rf_max(job_flags->cpus_per_task, 1)),
                       rf_product(size.gpus, job_flags->cpus_per_gpu));
    size.cpus = rf_max(size.cpus, rf_product(size.nodes, job_flags->cpus_per_node));
    return size;
}

static void write_flag(struct rf_text *text, const char *flag, uint32_t value)
{
    if (value)
        rf_text_add(text, " %s%u", flag, value);
}

static void write_gpus(struct rf_text *text, const char *flag, const struct rf_gpus *gpus)
{
    if (gpus->count)
        rf_text_add(text, " %s%s%s%u", flag, gpus->type, gpus->type[0] ? ":" : "", gpus->count);
}

void rf_job_flags_write_shape(const struct rf_job_flags *job_flags, struct rf_text *text)
{
    write_flag(text, "--nodes=", job_flags->min_nodes);
    if (job_flags->min_nodes && job_flags->max_nodes > job_flags->min_nodes)
        rf_text_add(text, "-%u", job_flags->max_nodes);
    write_flag(text, "--ntasks=", job_flags->tasks);
    write_flag(text, "--ntasks-per-node=", job_flags->tasks_per_node);
    write_flag(text, "--ntasks-per-gpu=", job_flags->tasks_per_gpu);
    write_gpus(text, "--gpus=", &job_flags->gpus);
    write_gpus(text, "--gres=gpu:", &job_flags->gpus_per_node);
    write_gpus(text, "--gpus-per-task=", &job_flags->gpus_per_task);
}
