/* Why a request has no layout. Each suggestion has been tested against the partition. */
#include "planner/layout.h"

#include "planner/arithmetic.h"

static const struct rf_stated nothing_stated;

static bool lies_evenly(const struct rf_partition *partition, uint32_t size)
{
    struct rf_grid grid = {partition->nodes, partition->gpus_per_node, partition->gpus_per_node};

    for (uint32_t ranks = partition->gpus_per_node; ranks > 0; ranks--)
        if (rf_grid_allows(&grid, size, ranks))
            return size <= partition->max_world_size;
    return false;
}

/* The nearest size that works, from `size` on in one direction; 0 if there is none nearby. */
static uint32_t nearest_size(const struct rf_training *training,
                             const struct rf_partition *partition, uint32_t size, bool upwards)
{
    uint32_t step = training->tensor_parallel * training->pipeline_parallel;

    size = upwards ? rf_round_up(size, step) : rf_round_down(size, step);
    /* Whole nodes always work, so this many steps are enough. */
    for (uint32_t i = 0; i <= partition->gpus_per_node && size > 0 && size <= RF_MAX_RANKS; i++) {
        if (lies_evenly(partition, size))
            return size;
        size = upwards ? size + step : size - step;
    }
    return 0;
}

static uint32_t capacity_of(const struct rf_partition *partition)
{
    return rf_saturate((uint64_t)partition->nodes * partition->gpus_per_node);
}

static void explain_world(const struct rf_training *training, const struct rf_partition *partition,
                          uint32_t size, struct rf_text *text)
{
    uint32_t largest = rf_min(capacity_of(partition), partition->max_world_size);
    uint32_t below = nearest_size(training, partition, rf_min(size, largest), false);
    uint32_t above = nearest_size(training, partition, size, true);

    if (size > partition->max_world_size)
        rf_text_add(text, "a world of %u is above MaxWorldSize=%u of partition %s", size,
                    partition->max_world_size, partition->name);
    else if (size > largest)
        rf_text_add(text, "a world of %u needs more than the %u GPUs of partition %s", size,
                    largest, partition->name);
    else
        rf_text_add(text, "a world of %u does not lie evenly on nodes of %u GPUs", size,
                    partition->gpus_per_node);

    if (below && above)
        rf_text_add(text, "; use a world of %u or %u", below, above);
    else if (below || above)
        rf_text_add(text, "; use a world of %u", below + above);
    else
        rf_text_add(text, "; use another partition");
}

static void explain_flags(const struct rf_request *request, const struct rf_stated *stated,
                          const struct rf_partition *partition, const struct rf_layout *free_layout,
                          struct rf_text *text)
{
    const struct rf_grid *grid = &free_layout->grid;
    uint32_t ranks = rf_request_ranks(request), gpus = stated->gpus.count;
    bool one_world = request->world_count == 1;
    struct rf_stated fix = {.min_nodes = grid->nodes};

    if (one_world)
        rf_text_add(text, "a world of %u does not fit", ranks);
    else
        rf_text_add(text, "%u worlds with %u ranks do not fit", request->world_count, ranks);
    rf_stated_write_shape(stated, text);
    if (stated->gpus_per_node.count > partition->gpus_per_node)
        rf_text_add(text, " on nodes of %u GPUs", partition->gpus_per_node);
    else if (stated->min_nodes > partition->nodes)
        rf_text_add(text, " on the %u nodes of partition %s", partition->nodes, partition->name);
    else if (one_world && (stated->tasks || stated->tasks_per_node))
        rf_text_add(text, " (it takes a task per rank, or a task per node for a launcher)");

    if (gpus)
        fix = (struct rf_stated){.gpus.count = grid->nodes * grid->gpus_per_node};
    else if (stated->gpus_per_node.count)
        fix.gpus_per_node.count = grid->gpus_per_node;
    if (stated->tasks || stated->tasks_per_node) {
        fix.min_nodes = grid->nodes;
        fix.tasks_per_node = free_layout->tasks_per_node;
    }
    rf_text_add(text, "; leave that to the plan, or use");
    rf_stated_write_shape(&fix, text);
    if (one_world && gpus && gpus < ranks &&
        nearest_size(&request->training, partition, gpus, false) == gpus)
        rf_text_add(text, ", or --dp-world-sizes=%u", gpus);
}

static void explain_together(const struct rf_request *request, const struct rf_partition *partition,
                             struct rf_text *text)
{
    uint32_t ranks = rf_request_ranks(request);

    if (ranks > capacity_of(partition))
        rf_text_add(text, "the %u worlds need %u GPUs, and partition %s has %u",
                    request->world_count, ranks, partition->name, capacity_of(partition));
    else
        rf_text_add(text, "the %u worlds do not lie evenly on %u nodes of %u GPUs together",
                    request->world_count, rf_min(partition->nodes, ranks),
                    partition->gpus_per_node);
    rf_text_add(text, "; submit them as several jobs");
}

void rf_layout_explain(const struct rf_request *request, const struct rf_stated *stated,
                       const struct rf_partition *partition, struct rf_message *error)
{
    char buffer[sizeof(error->text)];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct rf_layout free_layout;
    uint32_t world = 0;

    while (world < request->world_count && lies_evenly(partition, request->world_sizes[world]))
        world++;
    if (partition->gpus_per_node == 0)
        rf_text_add(&text, "partition %s has no GPUs; name another with --partition",
                    partition->name);
    else if (world < request->world_count)
        explain_world(&request->training, partition, request->world_sizes[world], &text);
    else if (rf_layout_find(request, &nothing_stated, partition, &free_layout) == RF_FITS)
        explain_flags(request, stated, partition, &free_layout, &text);
    else
        explain_together(request, partition, &text);
    rf_message_set(error, "%s", buffer);
}
