/* The `slurm_allocation` executor, which runs tries as steps of the job that the controller is in.
 * Each GPU comes with an equal share of its node's CPUs, so a step whose GPUs are free never waits
 * for another. The search stops in time when the job is about to end, or has lost a node.
 *
 * The order in which steps are made decides their GPUs; see rf_steps_schedule. The tries are
 * separate processes, so each waits for the ranks of those that must come before it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/event_loop.h"
#include "lib/launch/rank_gpu.h"
#include "lib/search/collect.h"
#include "lib/search/folder.h"
#include "lib/search/pool.h"
#include "lib/search/sharing.h"
#include "lib/search/workers.h"

static struct rf_allocation job;
static double stop_time;

static uint32_t cpus_per_gpu(uint32_t node)
{
    uint32_t cpus = job.resources[node].cpus - rf_min(job.resources[node].cpus, job.overhead_cpus);

    return rf_round_down(cpus / job.gpus_per_node, job.cpus_per_core);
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
    rf_search_take_workers_of_job(search, job.has_plan ? &job.plan : NULL);
    fewest = rf_max(fewest / search->definition->per_gpu, 1);
    if (search->workers == RF_UNSET)
        search->workers = rf_min(fewest, RF_MAX_WORKERS);
    if (search->workers > fewest && !job.has_plan)
        rf_search_log(search,
                      "the job has %u CPU%s for each rank's %u workers; submit it with "
                      "--dp-search=FILE to get enough",
                      fewest, rf_plural(fewest), search->workers);
    return true;
}

static void find_free_gpus(struct rf_node_gpus *nodes)
{
    memcpy(nodes, job.gpus, job.node_count * sizeof(*nodes));
    for (const struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++)
        for (uint32_t node = 0; slot->pid && node < job.node_count; node++)
            nodes[node].free &= ~slot->gpus[node];
}

/* Orders the tries, and notes the GPUs that Slurm will give each in that order. */
static void order_steps(struct rf_attempt **chosen, uint32_t count)
{
    struct rf_node_gpus *nodes = rf_allocate(job.node_count, sizeof(*nodes));
    struct rf_placed_world *worlds = rf_allocate(count, sizeof(*worlds));
    struct rf_slot **slots = rf_allocate(count, sizeof(struct rf_slot *));
    uint32_t *waves = rf_allocate(count, sizeof(*waves));

    for (uint32_t i = 0; i < count; i++) {
        slots[i] = rf_slot_of(chosen[i]);
        worlds[i] = slots[i]->placed;
    }
    find_free_gpus(nodes);
    rf_steps_schedule(worlds, count, nodes, waves);
    find_free_gpus(nodes);
    for (uint32_t wave = 1, next = 0; next < count; wave++) {
        for (uint32_t i = 0; i < count; i++) {
            if (waves[i] != wave)
                continue;
            chosen[next++] = slots[i]->attempt;
            for (uint32_t piece = 0; piece < worlds[i].node_count; piece++)
                slots[i]->gpus[worlds[i].nodes[piece]] = rf_steps_take_gpus(
                    &nodes[worlds[i].nodes[piece]], worlds[i].ranks_per_node + slots[i]->spare);
        }
    }
    free(waves);
    free(slots);
    free(worlds);
    free(nodes);
}

static void arrange(struct rf_attempt **chosen, uint32_t count)
{
    if (rf_pool.search->definition->per_gpu == 1) /* Or else each has its GPU already. */
        order_steps(chosen, count);
}

/* Steps of one size can swap their GPUs with no harm. */
static bool competes(const struct rf_slot *one, const struct rf_slot *other)
{
    return rf_slots_share_node(one, other) &&
           one->placed.ranks_per_node != other->placed.ranks_per_node;
}

/* This process's copy of the pool has the ids of the tries that were started before it. A signal to
 * stop ends the wait, and is raised again for the runner to find. */
static void await_earlier_steps(const struct rf_slot *slot)
{
    int received = 0;

    for (const struct rf_slot *other = rf_pool.slots; other < rf_pool.slots_end; other++)
        if (other->pid && competes(slot, other))
            while (!received && *other->starting == other->serial)
                received = rf_stop_signal_take(0.02);
    if (received)
        raise(received);
}

/* Cuts a try's copy of the job down to its own part. */
static struct rf_try_resources enter(const struct rf_slot *slot)
{
    const struct rf_placed_world *placed = &slot->placed;
    struct rf_gpu_part part = rf_sharing_part(slot);
    uint32_t gpus = part.places ? job.gpus_per_node : placed->ranks_per_node;

    await_earlier_steps(slot);
    for (uint32_t i = 0; i < placed->node_count; i++) {
        job.resources[i] =
            (struct rf_node_resources){.cpus = cpus_per_gpu(placed->nodes[i]) * gpus};
        job.names[i] = job.names[placed->nodes[i]];
    }
    job.node_count = placed->node_count;
    job.gpus_per_node = placed->ranks_per_node;
    job.spare_gpus = gpus - placed->ranks_per_node + slot->spare;
    job.inside_step = part.places > 0; /* So its step overlaps the others. */
    if (part.places)
        rf_gpu_part_hand_on(part, gpus);
    if (slot->spare)
        setenv(RF_AVOIDED_GPUS_VARIABLE, slot->avoided, 1);
    job.has_plan = job.has_plan && job.plan.request.is_search;
    job.plan.request.world_count = 0; /* Of the plan, only what a rank gets still holds. */
    job.plan.cpus.overhead = job.overhead_cpus = 0;
    return (struct rf_try_resources){.allocation = &job};
}

/* A name has Slurm's index on the node, of whose GPUs the job may have only some. */
static uint64_t bits_on(uint32_t node, const char *gpus)
{
    uint64_t bits = 0, own = job.gpus[node].free ? job.gpus[node].free : UINT64_MAX;
    uint32_t index;

    for (struct rf_span rest = rf_span_of(gpus), gpu; rf_span_next(&rest, ",", &gpu);)
        if (rf_span_skip(&gpu, job.names[node].name) && rf_span_skip(&gpu, ":") &&
            rf_span_to_count(gpu, RF_MAX_GPUS_PER_NODE - 1, &index))
            bits |= UINT64_C(1) << __builtin_popcountll(own & ((UINT64_C(1) << index) - 1));
    return bits;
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
    rf_pool =
        (struct rf_pool){job.node_count, job.gpus_per_node, .enter = enter, .bits_on = bits_on};
    return rf_pool_open(search, (struct rf_try_resources){.allocation = &job}, error);
}

static bool poll_steps(struct rf_search *search)
{
    bool changed = rf_pool_poll(search), troubled = rf_pool.troubled;
    struct rf_job_status state;

    if (search->status != RF_SEARCH_RUNNING || (!troubled && rf_now() < stop_time))
        return changed;
    state = rf_job_status_of(job.job_id, NULL);
    if (rf_now() >= stop_time) /* The limit may have been raised. */
        set_stop_time(search, state);
    if (state.is_ending)
        rf_search_interrupt(search, "the job is ending");
    /* Under --no-kill the job goes on, but Slurm never frees the CPUs of its running steps. */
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
    .reserve = rf_pool_reserve,
    .arrange = arrange,
    .start = rf_pool_start,
    .poll = poll_steps,
    .stop = rf_pool_stop,
    .settle = rf_pool_settle,
};
