/* The `slurm_allocation` executor, which runs tries as steps of the job that the controller is in.
 * Each GPU comes with an equal share of its node's CPUs, so a step whose GPUs are free never waits
 * for another. The search stops in time when the job is about to end, or has lost a node. */
#include <math.h>
#include <stdlib.h>

#include "lib/base/arithmetic.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"
#include "lib/search/pool.h"
#include "lib/search/record_links.h"
#include "lib/search/step_order.h"
#include "lib/slurm/job_status.h"
#include "planner/rungs/free_gpus.h"

static struct rf_allocation job;
static double stop_time;

static uint32_t cpus_per_gpu(uint32_t node)
{
    uint32_t cpus = job.resources[node].cpus;
    uint32_t overhead =
        job.has_plan ? rf_divide_up(job.plan.cpus.overhead, job.plan.layout.grid.nodes) : 0;

    return rf_round_down((cpus - rf_min(cpus, overhead)) / job.gpus_per_node, job.cpus_per_core);
}

static void set_stop_time(const struct rf_search *search, struct rf_job_status state)
{
    stop_time = rf_now() + rf_time_to_stop(state.time_left, search->definition->stop_seconds);
}

static bool set_workers(struct rf_search *search, struct rf_message *error)
{
    uint32_t fewest = UINT32_MAX;

    for (uint32_t node = 0; node < job.node_count; node++)
        fewest = rf_min(fewest, cpus_per_gpu(node));
    if (fewest == 0)
        return RF_FAIL(
            error, "the job has less than a core for each GPU; submit it with --dp-search=FILE");
    /* The plan has the file's workers, unless an option or the site has changed them. */
    if (job.has_plan && (job.plan.request.is_search || search->workers == RF_UNSET))
        search->workers = job.plan.request.training.workers;
    if (search->workers == RF_UNSET)
        search->workers = rf_min(fewest, RF_MAX_WORKERS);
    if (search->workers > fewest && !job.has_plan)
        rf_search_log(search,
                      "the job has %u CPU%s for each rank's %u workers; submit it with "
                      "--dp-search=FILE to get enough",
                      fewest, rf_plural(fewest), search->workers);
    return true;
}

/* Cuts a try's copy of the job down to its own part. */
static struct rf_try_resources enter(const struct rf_slot *slot)
{
    uint32_t each = rf_free_gpus_ranks_per_node(slot->attempt->world_size, job.gpus_per_node),
             kept = 0;

    rf_step_order_await(slot, &job);
    for (uint32_t node = 0; node < job.node_count; node++) {
        if (slot->nodes[node]) {
            job.resources[kept] = (struct rf_node_resources){.cpus = cpus_per_gpu(node) * each};
            job.names[kept++] = job.names[node];
        }
    }
    job.node_count = kept;
    job.gpus_per_node = each;
    job.has_plan = job.has_plan && job.plan.request.is_search;
    job.plan.request.world_count = 0; /* of the plan, only what a rank gets still holds */
    job.plan.cpus.overhead = 0;
    return (struct rf_try_resources){.allocation = &job};
}

static void arrange(const struct rf_search *search, size_t *chosen, size_t count)
{
    rf_step_order_arrange(search, &job, chosen, count);
}

static bool open_job(struct rf_search *search, struct rf_message *error)
{
    uint32_t id;

    if (!rf_span_to_count(rf_span_of(getenv("SLURM_JOB_ID")), UINT32_MAX, &id))
        return RF_FAIL(error,
                       "the slurm_allocation executor needs a job; run this in a batch script "
                       "that has #SBATCH --dp-search=FILE, or set executor.type to local or slurm");
    if (!rf_allocation_read(id, &job, error))
        return false;
    if (job.inside_step)
        return RF_FAIL(error,
                       "an srun step holds this job's GPUs; call rankfit search from the batch "
                       "script or under salloc, or set executor.type to local");
    if (job.gpus_per_node == 0)
        return RF_FAIL(error, "the job has no GPUs; submit it with --dp-search=FILE, or set "
                              "executor.type to local");
    job.gpus_per_node = rf_min(job.gpus_per_node, RF_MAX_GPUS_PER_NODE);
    if (!set_workers(search, error))
        return false;
    set_stop_time(search, rf_job_status_of(id, NULL));
    rf_pool_open(search, job.node_count, job.gpus_per_node, enter);
    rf_search_open_records(search, &job);
    return rf_set_up_nodes(search, &(struct rf_try_resources){.allocation = &job}, error);
}

static bool poll_steps(struct rf_search *search)
{
    bool troubled = false, changed = rf_pool_poll(search, &troubled);
    struct rf_job_status state;

    if (search->status != RF_SEARCH_RUNNING || (!troubled && rf_now() < stop_time))
        return changed;
    state = rf_job_status_of(job.job_id, NULL);
    if (rf_now() >= stop_time) /* the limit may have been raised */
        set_stop_time(search, state);
    if (state.is_ending)
        rf_search_interrupt(search, "the job is ending");
    /* Under --no-kill. Slurm then never frees the CPUs of the steps that were running. */
    else if (state.node_count && state.node_count < job.node_count)
        rf_search_interrupt(search, "the job has lost a node, so the search needs a new job");
    else if (!troubled && state.time_left > 0 && isinf(stop_time))
        rf_search_interrupt(search, "the job is near its time limit");
    return true;
}

const struct rf_executor rf_slurm_allocation_executor = {
    .name = "slurm_allocation",
    .makes_steps = true,
    .open = open_job,
    .count_room = rf_pool_count_room,
    .reserve = rf_pool_reserve,
    .arrange = arrange,
    .start = rf_pool_start,
    .poll = poll_steps,
    .stop = rf_pool_stop,
};
