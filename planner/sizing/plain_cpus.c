/* This predicts the CPUs that plain Slurm gives a job of a known shape, by its flags and the site's
 * defaults. Where releases differ, it takes the least. */
#include "planner/sizing/plain_slurm.h"

#include "lib/base/arithmetic.h"

static uint32_t cpus_per_gpu(const struct rf_job_flags *job_flags,
                             const struct rf_partition *partition,
                             const struct rf_plain_shape *shape)
{
    /* Beside --ntasks-per-node, Slurm 22.05 does not hold to them on unequal nodes. */
    if (job_flags->overcommit ||
        (job_flags->tasks_per_node && shape->fewest_gpus != shape->most_gpus))
        return 0;
    if (job_flags->cpus_per_gpu || job_flags->cpus_per_task || job_flags->tasks_per_gpu)
        return rf_min(job_flags->cpus_per_gpu, RF_MAX_CPUS_PER_NODE);
    return partition->default_cpus_per_gpu;
}

/* What each node gets, whatever its tasks and GPUs. */
static uint32_t cpus_per_node(const struct rf_job_flags *job_flags,
                              const struct rf_plain_shape *shape, const struct rf_plain_cpus *cpus)
{
    /* Slurm 22.05 adds no CPUs for the memory of tasks that are tied to GPUs. */
    bool adds_for_memory = !job_flags->tasks_per_gpu && !job_flags->gpus_per_task.count;
    /* Beside a task count, newer releases take --mincpus only as the size of node to look for. */
    bool grants_minimum = !shape->counts_tasks && cpus->multiplier == 1;

    return rf_max(adds_for_memory ? cpus->for_memory : 0,
                  grants_minimum ? job_flags->cpus_per_node : 0);
}

struct rf_plain_cpus rf_plain_cpus_count(const struct rf_job_flags *job_flags,
                                         const struct rf_partition *partition,
                                         const struct rf_plain_shape *shape, uint32_t cpus_per_core)
{
    uint32_t threads = rf_max(partition->threads_per_core / cpus_per_core, 1);
    uint32_t most = rf_round_down(RF_MAX_CPUS_PER_NODE, partition->threads_per_core) / threads;
    uint32_t memory =
        job_flags->all_memory ? partition->memory_per_node : job_flags->memory_per_node;
    /* Older releases give an overcommitted node one task's CPUs. */
    uint32_t tasks = job_flags->overcommit ? 1 : shape->tasks_per_node, per_task, per_node;
    struct rf_plain_cpus cpus = {
        .per_gpu = cpus_per_gpu(job_flags, partition, shape),
        .multiplier = 1,
        .memory_per_cpu = rf_job_flags_memory_per_cpu(job_flags, partition->default_memory_per_cpu),
    };

    if (partition->max_memory_per_cpu) {
        cpus.for_memory = rf_divide_up(memory, (uint64_t)partition->max_memory_per_cpu * threads);
        cpus.multiplier =
            rf_max(rf_divide_up(cpus.memory_per_cpu, partition->max_memory_per_cpu), 1);
    }
    per_task = rf_min(rf_product(rf_max(job_flags->cpus_per_task, 1), cpus.multiplier), most);
    per_node = job_flags->exclusive ? partition->cpus_per_node / threads
                                    : cpus_per_node(job_flags, shape, &cpus);
    per_node = rf_round_up(rf_min(per_node, most), cpus_per_core);
    cpus.fullest = rf_max(rf_max(tasks * per_task, shape->most_gpus * cpus.per_gpu), per_node);
    cpus.fullest = rf_round_up(rf_min(cpus.fullest, most), cpus_per_core);
    cpus.total = shape->nodes * cpus.fullest;
    if (!shape->tasks_are_even || shape->fewest_gpus != shape->most_gpus)
        cpus.total =
            rf_min(cpus.total,
                   rf_max(rf_max(rf_product(shape->tasks, per_task), shape->gpus * cpus.per_gpu),
                          shape->nodes * per_node));
    cpus.possible = rf_max(rf_max(job_flags->cpus_per_node, cpus.for_memory),
                           rf_product(job_flags->cpus_per_gpu, shape->most_gpus));
    return cpus;
}
