#include "planner/stated.h"

#include <string.h>

#include "planner/arithmetic.h"

static bool check_gpus(const struct rf_stated *stated, const struct rf_gpus *gpus,
                       struct rf_message *error)
{
    const char *type = rf_stated_gpu_type(stated);

    if (gpus->named && gpus->count == 0)
        return RF_FAIL(error, "the job asks for 0 GPUs, and each rank needs one; "
                              "leave the GPU flag out");
    if (gpus->mixed && gpus != &stated->gpus_per_node)
        return RF_FAIL(error, "several GPU types cannot be spread evenly over the nodes; "
                              "give them per node, as in --gres=gpu:TYPE:1,gpu:OTHER:3");
    if (gpus->type[0] && strcmp(gpus->type, type) != 0)
        return RF_FAIL(error, "the job names the GPU types %s and %s; keep one", type, gpus->type);
    return true;
}

bool rf_stated_check(const struct rf_stated *stated, struct rf_message *error)
{
    if (stated->overcommit)
        return RF_FAIL(error, "--overcommit would leave each node with one task's CPUs; "
                              "leave it out");
    return check_gpus(stated, &stated->gpus_per_node, error) &&
           check_gpus(stated, &stated->gpus, error) &&
           check_gpus(stated, &stated->gpus_per_task, error);
}

const char *rf_stated_gpu_type(const struct rf_stated *stated)
{
    if (stated->gpus_per_node.type[0])
        return stated->gpus_per_node.type;
    return stated->gpus.type[0] ? stated->gpus.type : stated->gpus_per_task.type;
}

static uint64_t implied_nodes(const struct rf_stated *stated)
{
    uint32_t gpus_per_node = stated->gpus_per_node.count;

    if (stated->min_nodes)
        return stated->min_nodes;
    if (stated->tasks && stated->tasks_per_node)
        return rf_divide_up(stated->tasks, stated->tasks_per_node);
    if (gpus_per_node && stated->tasks % gpus_per_node == 0)
        return rf_max(stated->tasks / gpus_per_node, 1);
    return 1;
}

uint64_t rf_stated_gpu_total(const struct rf_stated *stated)
{
    uint64_t nodes = implied_nodes(stated);
    uint32_t tasks =
        stated->tasks ? stated->tasks : rf_saturate(nodes * rf_max(stated->tasks_per_node, 1));

    if (stated->gpus.count)
        return stated->gpus.count;
    if (stated->gpus_per_node.count)
        return nodes * stated->gpus_per_node.count;
    if (stated->gpus_per_task.count)
        return (uint64_t)tasks * stated->gpus_per_task.count;
    return stated->tasks_per_gpu ? rf_divide_up(tasks, stated->tasks_per_gpu) : 0;
}

struct rf_stated_size rf_stated_size(const struct rf_stated *stated)
{
    struct rf_stated_size size = {rf_max(stated->min_nodes, 1),
                                  rf_saturate(rf_stated_gpu_total(stated)), 0};
    uint32_t tasks = stated->tasks;

    if (!stated->min_nodes && tasks && stated->tasks_per_node)
        size.nodes = rf_divide_up(tasks, stated->tasks_per_node);
    if (!tasks && stated->tasks_per_gpu)
        tasks = rf_saturate((uint64_t)size.gpus * stated->tasks_per_gpu);
    if (!tasks)
        tasks = rf_saturate((uint64_t)size.nodes * rf_max(stated->tasks_per_node, 1));
    size.cpus = rf_max(rf_saturate((uint64_t)tasks * rf_max(stated->cpus_per_task, 1)),
                       rf_saturate((uint64_t)size.gpus * stated->cpus_per_gpu));
    size.cpus = rf_max(size.cpus, rf_saturate((uint64_t)size.nodes * stated->cpus_per_node));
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

void rf_stated_write_shape(const struct rf_stated *stated, struct rf_text *text)
{
    write_flag(text, "--nodes=", stated->min_nodes);
    if (stated->min_nodes && stated->max_nodes > stated->min_nodes)
        rf_text_add(text, "-%u", stated->max_nodes);
    write_flag(text, "--ntasks=", stated->tasks);
    write_flag(text, "--ntasks-per-node=", stated->tasks_per_node);
    write_flag(text, "--ntasks-per-gpu=", stated->tasks_per_gpu);
    write_gpus(text, "--gpus=", &stated->gpus);
    write_gpus(text, "--gres=gpu:", &stated->gpus_per_node);
    write_gpus(text, "--gpus-per-task=", &stated->gpus_per_task);
}
