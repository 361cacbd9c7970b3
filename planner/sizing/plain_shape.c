/* This predicts the nodes, tasks and GPUs that plain Slurm gives a job. */
#include "planner/sizing/plain_slurm.h"

#include "lib/base/arithmetic.h"

/* The job's flags, with the counts that Slurm derives from others filled in. Zero is not known. */
struct counts {
    uint32_t gpus;
    uint32_t gpus_per_node;
    uint32_t tasks;
    uint32_t tasks_per_node;
};

static struct counts derive_counts(const struct rf_job_flags *job_flags,
                                   const struct rf_partition *partition)
{
    struct counts counts = {job_flags->gpus.count, job_flags->gpus_per_node.count, job_flags->tasks,
                            job_flags->tasks_per_node};
    uint32_t gpus_per_task = job_flags->gpus_per_task.count,
             tasks_per_gpu = job_flags->tasks_per_gpu;

    if (tasks_per_gpu && counts.gpus_per_node)
        counts.tasks_per_node = rf_product(counts.gpus_per_node, tasks_per_gpu);
    else if (gpus_per_task && counts.gpus_per_node)
        counts.tasks_per_node = rf_divide_up(counts.gpus_per_node, gpus_per_task);
    else if (tasks_per_gpu && counts.gpus)
        counts.tasks = rf_product(counts.gpus, tasks_per_gpu);
    else if (gpus_per_task && counts.gpus)
        counts.tasks = rf_divide_up(counts.gpus, gpus_per_task);
    else if (!counts.gpus && !counts.gpus_per_node)
        counts.gpus = rf_saturate(rf_job_flags_gpu_total(job_flags));
    /* A whole node comes with all its GPUs. */
    if (job_flags->exclusive && !counts.gpus && !counts.gpus_per_node)
        counts.gpus_per_node = partition->gpus_per_node;
    return counts;
}

/* The most GPUs of this job that one node holds. */
static uint32_t gpu_room(const struct rf_job_flags *job_flags, const struct rf_partition *partition,
                         uint32_t node_cpus)
{
    uint32_t room = partition->gpus_per_node, gpus_per_task = job_flags->gpus_per_task.count;

    if (job_flags->cpus_per_gpu)
        room = rf_min(room, node_cpus / job_flags->cpus_per_gpu);
    if (job_flags->memory_per_gpu && partition->memory_per_node)
        room = rf_min(room, partition->memory_per_node / job_flags->memory_per_gpu);
    if (gpus_per_task && job_flags->tasks_per_node)
        room = rf_min(room, rf_product(gpus_per_task, job_flags->tasks_per_node));
    return rf_max(rf_round_down(room, gpus_per_task), rf_max(gpus_per_task, 1));
}

static uint32_t fewest_nodes(const struct rf_job_flags *job_flags, const struct counts *counts,
                             uint32_t gpus_per_node, uint32_t node_cpus)
{
    uint32_t tasks_per_node = rf_max(node_cpus / rf_max(job_flags->cpus_per_task, 1), 1);

    if (job_flags->overcommit)
        tasks_per_node = UINT32_MAX;
    if (counts->tasks_per_node)
        tasks_per_node = counts->tasks_per_node;
    return rf_max(rf_max(job_flags->min_nodes, 1),
                  rf_max(rf_divide_up(counts->gpus, gpus_per_node),
                         rf_divide_up(counts->tasks, tasks_per_node)));
}

bool rf_plain_shape_find(const struct rf_job_flags *job_flags, const struct rf_partition *partition,
                         uint32_t node_cpus, struct rf_plain_shape *shape, struct rf_message *error)
{
    struct counts counts = derive_counts(job_flags, partition);
    uint32_t room =
        counts.gpus_per_node ? counts.gpus_per_node : gpu_room(job_flags, partition, node_cpus);
    uint32_t nodes = rf_min(fewest_nodes(job_flags, &counts, room, node_cpus),
                            job_flags->max_nodes ? job_flags->max_nodes : UINT32_MAX);
    uint32_t most_nodes = job_flags->max_nodes
                              ? job_flags->max_nodes
                              : nodes + (job_flags->spreads_tasks && nodes < UINT32_MAX);

    if (!counts.gpus && !counts.gpus_per_node)
        return RF_FAIL(error, "the request names no GPUs; add --gres=gpu:N, or --dp-world-sizes=N "
                              "for a training on N GPUs");
    *shape = (struct rf_plain_shape){
        .nodes = nodes,
        .nodes_if_small = nodes,
        .gpus = counts.gpus_per_node ? rf_product(nodes, room) : counts.gpus,
        .fewest_gpus = room,
        .most_gpus = room,
        .tasks_per_node = counts.tasks_per_node ? counts.tasks_per_node
                                                : rf_max(rf_divide_up(counts.tasks, nodes), 1),
        .counts_tasks = counts.tasks || counts.tasks_per_node,
        .tasks_follow_gpus =
            job_flags->gpus_per_task.count || (counts.gpus && !counts.gpus_per_node &&
                                               counts.tasks && counts.tasks % counts.gpus == 0),
        .tasks_are_even = counts.tasks_per_node || counts.tasks <= nodes || most_nodes == 1,
    };
    if (shape->gpus < nodes)
        return RF_FAIL(error, "the job has %u GPU%s for %u nodes; ask for one or more on each",
                       shape->gpus, rf_plural(shape->gpus), nodes);
    if (!counts.gpus_per_node) {
        shape->most_gpus = rf_min(
            room,
            shape->gpus - rf_min(shape->gpus - 1,
                                 rf_product(nodes - 1, rf_max(job_flags->gpus_per_task.count, 1))));
        shape->fewest_gpus =
            rf_min(room, shape->gpus - rf_min(shape->gpus - 1, rf_product(most_nodes - 1, room)));
    }
    if (shape->tasks_follow_gpus && !counts.tasks_per_node) {
        shape->most_gpus =
            rf_max(rf_round_down(shape->most_gpus, job_flags->gpus_per_task.count), 1);
        shape->tasks_per_node =
            rf_max(rf_divide_up((uint64_t)counts.tasks * shape->most_gpus, shape->gpus), 1);
    }
    shape->tasks = counts.tasks_per_node ? rf_product(nodes, counts.tasks_per_node)
                                         : rf_max(counts.tasks, nodes);
    if (shape->gpus > RF_MAX_RANKS || shape->most_gpus > RF_MAX_GPUS_PER_NODE ||
        shape->tasks_per_node > RF_MAX_CPUS_PER_NODE)
        return RF_FAIL(error,
                       "a plan holds at most %d GPUs, and %d GPUs and %d tasks on a node; ask for "
                       "fewer",
                       RF_MAX_RANKS, RF_MAX_GPUS_PER_NODE, RF_MAX_CPUS_PER_NODE);
    return true;
}
