/* This tells the user why a request has no layout. It tries each suggestion against the partition
 * before it makes it. */
#include "planner/sizing/layout.h"

#include "lib/base/arithmetic.h"

static const struct rf_job_flags no_flags;

/* Whether a world of this size has a layout when it is alone and the job has no flags. */
static bool has_layout(const struct rf_training *training, const struct rf_partition *partition,
                       uint32_t size)
{
    struct rf_grid grid = {partition->nodes, partition->gpus_per_node, partition->gpus_per_node};

    if (size > partition->max_world_size || size % rf_training_replica(training))
        return false;
    for (uint32_t ranks = partition->gpus_per_node; ranks > 0; ranks--)
        if (rf_grid_allows(&grid, size, ranks))
            return true;
    return false;
}

static uint32_t capacity_of(const struct rf_partition *partition)
{
    return rf_product(partition->nodes, partition->gpus_per_node);
}

/* The nearest size that works, from `size` on in one direction; 0 if there is none nearby. */
static uint32_t nearest_size(const struct rf_training *training,
                             const struct rf_partition *partition, uint32_t size, bool upwards)
{
    uint32_t step = rf_saturate(rf_training_replica(training));
    uint32_t largest = rf_min(capacity_of(partition), partition->max_world_size);

    size = upwards ? rf_round_up(size, step) : rf_round_down(rf_min(size, largest), step);
    /* Whole nodes always have a layout, so this many steps reach one. */
    for (uint32_t i = 0; i <= RF_MAX_GPUS_PER_NODE && size > 0 && size <= RF_MAX_RANKS; i++) {
        if (has_layout(training, partition, size) && rf_training_suits(training, size))
            return size;
        size = upwards ? size + step : size - step;
    }
    return 0;
}

/* Whether the job has a layout, with all its flags, once its worlds of `wrong` have `size`. */
static bool works_instead(const struct rf_failed_layout *failed, uint32_t wrong, uint32_t size)
{
    struct rf_request changed = *failed->request;
    struct rf_layout unused;

    for (uint32_t i = 0; i < changed.world_count; i++)
        if (changed.world_sizes[i] == wrong)
            changed.world_sizes[i] = size;
    return size > 0 && rf_request_ranks(&changed) <= RF_MAX_RANKS &&
           rf_layout_find(&changed, failed->job_flags, failed->partition, failed->effort,
                          &unused) == RF_FITS;
}

static bool suggest_sizes(const struct rf_failed_layout *failed, const struct rf_training *training,
                          uint32_t size, struct rf_text *fix)
{
    uint32_t below = nearest_size(training, failed->partition, size, false);
    uint32_t above = nearest_size(training, failed->partition, size, true);
    bool below_works = works_instead(failed, size, below);
    bool above_works = works_instead(failed, size, above);

    /* If neither works, the job has a second fault, and that gets its own refusal. */
    if (below && above && below_works == above_works)
        rf_text_add(fix, "use a world of %u or %u", below, above);
    else if (below || above)
        rf_text_add(fix, "use a world of %u", above_works || !below ? above : below);
    return below || above;
}

static void explain_world(const struct rf_failed_layout *failed, uint32_t size,
                          struct rf_text *cause, struct rf_text *fix)
{
    const struct rf_partition *partition = failed->partition;
    struct rf_training training = failed->request->training;

    rf_text_add(cause, "a world of %u ", size);
    if (size > partition->max_world_size)
        rf_text_add(cause, "is above MaxWorldSize=%u of partition %s", partition->max_world_size,
                    partition->name);
    else if (size > capacity_of(partition))
        rf_text_add(cause, "needs more than the %u GPU%s of partition %s", capacity_of(partition),
                    rf_plural(capacity_of(partition)), partition->name);
    else if (size % rf_training_replica(&training))
        rf_text_add(cause, "does not divide into tensor parallel %u x pipeline parallel %u",
                    training.tensor_parallel, training.pipeline_parallel);
    else
        rf_text_add(cause, "does not lie evenly on nodes of %u GPUs", partition->gpus_per_node);

    if (suggest_sizes(failed, &training, size, fix))
        return;
    training.global_batch = 0;
    if (suggest_sizes(failed, &training, size, fix))
        rf_text_add(fix, ", with another --dp-global-batch");
    else
        rf_text_add(fix, "lower --dp-tensor-parallel or --dp-pipeline-parallel");
}

/* Writes the layout with the same flags as the user has used. */
static void suggest_flags(const struct rf_job_flags *job_flags, const struct rf_layout *layout,
                          struct rf_text *text)
{
    const struct rf_grid *grid = &layout->grid;
    bool has_tasks = job_flags->tasks || job_flags->tasks_per_node;
    struct rf_job_flags fix = {0};
    struct rf_gpus *gpus = job_flags->gpus.count ? &fix.gpus : &fix.gpus_per_node;

    if (has_tasks || !job_flags->gpus.count)
        fix.min_nodes = grid->nodes;
    if (has_tasks)
        fix.tasks_per_node = layout->tasks_per_node;
    if (rf_job_flags_gpu_total(job_flags))
        gpus->count = grid->gpus_per_node * (job_flags->gpus.count ? grid->nodes : 1);
    rf_span_copy(rf_span_of(rf_job_flags_gpu_type(job_flags)), gpus->type, sizeof(gpus->type));
    rf_job_flags_write_shape(&fix, text);
}

static void explain_flags(const struct rf_failed_layout *failed,
                          const struct rf_layout *free_layout, struct rf_text *cause,
                          struct rf_text *fix)
{
    const struct rf_request *request = failed->request;
    const struct rf_job_flags *job_flags = failed->job_flags;
    const struct rf_partition *partition = failed->partition;
    uint32_t ranks = rf_request_ranks(request), gpus = job_flags->gpus.count;
    bool one_world = request->world_count == 1;

    if (one_world)
        rf_text_add(cause, "a world of %u does not fit", ranks);
    else
        rf_text_add(cause, "%u worlds with %u ranks do not fit", request->world_count, ranks);
    rf_job_flags_write_shape(job_flags, cause);
    if (job_flags->gpus_per_node.count > partition->gpus_per_node)
        rf_text_add(cause, " on nodes of %u GPU%s", partition->gpus_per_node,
                    rf_plural(partition->gpus_per_node));
    else if (job_flags->min_nodes > partition->nodes)
        rf_text_add(cause, " on the %u node%s of partition %s", partition->nodes,
                    rf_plural(partition->nodes), partition->name);
    else if (one_world && (job_flags->tasks || job_flags->tasks_per_node))
        rf_text_add(cause, " (it takes a task per rank, or a task per node for a launcher)");

    rf_text_add(fix, "%suse", failed->world_is_implied ? "" : "leave that to the plan, or ");
    suggest_flags(job_flags, free_layout, fix);
    if (one_world && gpus < ranks && rf_training_suits(&request->training, gpus) &&
        works_instead(failed, ranks, gpus))
        rf_text_add(fix, ", or --dp-world-sizes=%u", gpus);
}

static void explain_together(const struct rf_failed_layout *failed, struct rf_text *cause,
                             struct rf_text *fix)
{
    const struct rf_partition *partition = failed->partition;
    uint32_t ranks = rf_request_ranks(failed->request), worlds = failed->request->world_count;

    if (failed->request->is_search && ranks > capacity_of(partition))
        rf_text_add(cause, "the search needs %u GPUs, and partition %s has %u", ranks,
                    partition->name, capacity_of(partition));
    else if (ranks > capacity_of(partition))
        rf_text_add(cause, "the %u worlds need %u GPUs, and partition %s has %u", worlds, ranks,
                    partition->name, capacity_of(partition));
    else if (*failed->effort == 0)
        rf_text_add(cause, "the search for a layout of the %u worlds takes too long", worlds);
    else
        rf_text_add(cause, "the %u worlds do not lie evenly on %u nodes of %u GPUs together",
                    worlds, rf_min(partition->nodes, ranks), partition->gpus_per_node);
    rf_text_add(fix, "%s",
                failed->request->is_search ? "lower resources.gpus"
                                           : "submit them as several jobs");
}

void rf_layout_explain(const struct rf_failed_layout *failed, struct rf_text *cause,
                       struct rf_text *fix)
{
    const struct rf_request *request = failed->request;
    const struct rf_partition *partition = failed->partition;
    struct rf_layout free_layout;
    uint32_t world = 0;

    while (world < request->world_count &&
           has_layout(&request->training, partition, request->world_sizes[world]))
        world++;
    if (rf_request_ranks(request) < partition->min_nodes) {
        rf_text_add(cause, "the job has too few ranks for partition %s", partition->name);
        rf_text_add(fix, "name another with --partition");
    } else if (world < request->world_count)
        explain_world(failed, request->world_sizes[world], cause, fix);
    else if (rf_layout_find(request, &no_flags, partition, failed->effort, &free_layout) == RF_FITS)
        explain_flags(failed, &free_layout, cause, fix);
    else
        explain_together(failed, cause, fix);
}
