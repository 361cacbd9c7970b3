#include "lib/launch/steps.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/slurm/srun.h"
#include "planner/ranks/rank_environment.h"
#include "planner/sizing/plan_job.h"

/* In a job without GPUs, a rank takes the place of a core. */
static uint32_t places_per_node(const struct rf_allocation *job)
{
    uint32_t places = rf_min(job->gpus_per_node, RF_MAX_GPUS_PER_NODE);

    if (places)
        return places;
    places = RF_MAX_GPUS_PER_NODE;
    for (uint32_t i = 0; i < job->node_count; i++)
        places = rf_min(places, job->resources[i].cpus / job->cpus_per_core);
    return rf_max(places, 1);
}

static bool runs_the_plan(const struct rf_request *request, const struct rf_allocation *job)
{
    const struct rf_plan *plan = &job->plan;

    return job->has_plan && rf_request_same_worlds(request, &plan->request) &&
           plan->layout.grid.nodes == job->node_count &&
           plan->layout.grid.gpus_per_node <= job->gpus_per_node;
}

static bool place(const struct rf_request *request, const struct rf_allocation *job,
                  struct rf_placed_world **placement, struct rf_message *error)
{
    struct rf_grid grid = {job->node_count, places_per_node(job), 0};
    struct rf_text worlds = RF_TEXT(80);

    if (runs_the_plan(request, job) && rf_plan_place(&job->plan, placement) == RF_FITS)
        return true;
    if (rf_placement_search(request, &grid, &(uint32_t){RF_MAX_EFFORT}, placement) == RF_FITS)
        return true;
    rf_request_write_worlds(request, ',', &worlds);
    return RF_FAIL(error,
                   "--dp-world-sizes=%s does not lie evenly on this job's %u node%s x %u %s%s; use "
                   "smaller worlds, or give the option to sbatch or salloc",
                   worlds.data, grid.nodes, rf_plural(grid.nodes), grid.gpus_per_node,
                   job->gpus_per_node ? "GPU" : "core", rf_plural(grid.gpus_per_node));
}

static void warn_of_shortfall(const struct rf_run *run, const struct rf_step *steps)
{
    const char *needs = getenv(RF_NEEDS_VARIABLE);

    /* The user has heard of it at submission, or at the script's start. */
    if ((run->job->has_plan && run->job->plan.cpus.shortfall) ||
        rf_span_is(rf_span_of(needs), RF_NEEDS_WARNED))
        return;
    for (uint32_t i = 0; i < run->request.world_count; i++) {
        if (steps[i].cpus_per_task < steps[i].needed_per_task) {
            run->notify(
                "the job has %u CPU%s for each rank of world %u, which needs %u; %s",
                steps[i].cpus_per_task, rf_plural(steps[i].cpus_per_task), i,
                steps[i].needed_per_task,
                needs ? "submit it with the flags that `rankfit plan` shows"
                      : "give the --dp- options to sbatch or salloc, which then size the job");
            return;
        }
    }
}

static void order(struct rf_run *run, const struct rf_placed_world *placement)
{
    struct rf_node_gpus *nodes = rf_allocate(run->job->node_count, sizeof(*nodes));
    uint32_t *waves = rf_allocate(run->request.world_count, sizeof(*waves));

    memcpy(nodes, run->job->gpus, run->job->node_count * sizeof(*nodes));
    rf_steps_schedule(placement, run->request.world_count, nodes, waves);
    for (uint32_t i = 0; i < run->request.world_count; i++)
        run->worlds[i].waves_before = waves[i] - 1;
    free(waves);
    free(nodes);
}

static bool cut(struct rf_run *run, const struct rf_placed_world *placement,
                struct rf_message *error)
{
    const struct rf_allocation *job = run->job;
    struct rf_resources resources = {job->node_count, job->resources, job->cpus_per_core,
                                     job->overhead_cpus};
    struct rf_step *steps = rf_allocate(run->request.world_count, sizeof(*steps));

    if (!rf_steps_cut(&run->request, placement, &resources, steps, error)) {
        free(steps);
        return false;
    }
    warn_of_shortfall(run, steps);
    if (job->gpus_per_node)
        order(run, placement);
    for (uint32_t i = 0; i < run->request.world_count; i++) {
        const struct rf_placed_world *placed = &placement[i];
        struct rf_world *world = &run->worlds[i];
        const char *input = world->launch.only_world ? "0" : NULL;

        input = run->kept ? "all" : input;
        world->launch.nodes = placed->node_count;
        if (placed->node_count > 1)
            memcpy(world->launch.address, job->names[placed->nodes[0]].address, RF_HOST_SIZE);
        world->starter = RF_START_BY_SRUN;
        rf_srun_world(
            &(struct rf_srun_step){job, placed, steps[i].cpus_per_task, input, run->cpu_bind},
            &world->prefix, &world->environment);
    }
    free(steps);
    return true;
}

bool rf_steps_prepare(struct rf_run *run, struct rf_message *error)
{
    const struct rf_allocation *job = run->job;
    struct rf_request *request = &run->request;
    struct rf_placed_world *placement = NULL;
    uint32_t fewest_cpus = UINT32_MAX, sharers;
    bool sound;

    if (request->world_count == 0)
        request->world_sizes[request->world_count++] =
            rf_min(job->node_count * rf_max(job->gpus_per_node, 1), RF_MAX_RANKS);
    if (!place(request, job, &placement, error))
        return false;
    for (uint32_t i = 0; i < job->node_count; i++)
        fewest_cpus = rf_min(fewest_cpus, job->resources[i].cpus);
    sharers = job->gpus_per_node ? job->gpus_per_node
                                 : rf_min(rf_request_ranks(request), places_per_node(job));
    sound = rf_run_create_worlds(run, fewest_cpus / rf_max(sharers, 1), job->job_id, error) &&
            cut(run, placement, error);
    free(placement);
    return sound;
}
