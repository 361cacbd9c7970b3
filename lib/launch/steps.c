#include "lib/launch/steps.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/say.h"
#include "lib/node/process.h"
#include "planner/ranks/rank_environment.h"
#include "planner/sizing/plan_job.h"

/* srun reads these as flags, and they describe the job or an enclosing step, not a world. */
static void clean_environment(void)
{
    static const char *const names[] = {
        "SLURM_NTASKS",
        "SLURM_NPROCS",
        "SLURM_NTASKS_PER_NODE",
        "SLURM_NTASKS_PER_SOCKET",
        "SLURM_CPUS_PER_TASK",
        "SRUN_CPUS_PER_TASK",
        "SLURM_GPUS",
        "SLURM_GPUS_PER_NODE",
        "SLURM_GPUS_PER_SOCKET",
        "SLURM_GRES",
        "SLURM_STEP_GRES",
        "SLURM_MEM_PER_CPU",
        "SLURM_MEM_PER_GPU",
        "SLURM_MEM_PER_NODE",
        "SLURM_DISTRIBUTION",
        "SLURM_HOSTFILE",
        "SLURM_OVERCOMMIT",
        "SLURM_OVERLAP",
        "SLURM_WHOLE",
        "SLURM_LABELIO",
        "SLURM_STDINMODE",
        "SLURM_STDOUTMODE",
        "SLURM_STDERRMODE",
        "SRUN_INPUT",
        "SRUN_OUTPUT",
        "SRUN_ERROR",
        "SLURM_CPU_BIND",
        "SLURM_CPU_BIND_LIST",
        "SLURM_CPU_BIND_TYPE",
    };
    struct rf_variables variables;

    rf_variables_init(&variables, environ);
    rf_environment_without_replaced_flags(&variables);
    for (size_t i = 0; i < RF_COUNT_OF(names); i++)
        rf_variables_unset(&variables, names[i]);
    rf_variables_set_count(&variables, RF_OWN_STEP_VARIABLE, 1);
    rf_process_apply(&variables);
}

/* In a job without GPUs, a rank takes the place of a core. */
static uint32_t places_per_node(const struct rf_allocation *allocation)
{
    uint32_t places = rf_min(allocation->gpus_per_node, RF_MAX_GPUS_PER_NODE);

    if (places)
        return places;
    places = RF_MAX_GPUS_PER_NODE;
    for (uint32_t i = 0; i < allocation->node_count; i++)
        places = rf_min(places, allocation->resources[i].cpus / allocation->cpus_per_core);
    return rf_max(places, 1);
}

static bool runs_the_plan(const struct rf_request *request, const struct rf_allocation *allocation)
{
    const struct rf_plan *plan = &allocation->plan;

    return allocation->has_plan && rf_request_same_worlds(request, &plan->request) &&
           plan->layout.grid.nodes == allocation->node_count &&
           plan->layout.grid.gpus_per_node <= allocation->gpus_per_node;
}

static bool place(const struct rf_request *request, const struct rf_allocation *allocation,
                  struct rf_placement **placement, struct rf_message *error)
{
    struct rf_grid grid = {allocation->node_count, places_per_node(allocation), 0};
    char buffer[80];
    struct rf_text worlds = rf_text_in(buffer, sizeof(buffer));

    if (runs_the_plan(request, allocation) &&
        rf_plan_place(&allocation->plan, placement) == RF_FITS)
        return true;
    if (rf_placement_create(request, &grid, placement) == RF_FITS)
        return true;
    rf_request_write_worlds(request, ',', &worlds);
    return RF_FAIL(error,
                   "--dp-world-sizes=%s does not lie evenly on this job's %u node%s x %u %s%s; use "
                   "smaller worlds, or give the option to sbatch or salloc",
                   buffer, grid.nodes, rf_plural(grid.nodes), grid.gpus_per_node,
                   allocation->gpus_per_node ? "GPU" : "core", rf_plural(grid.gpus_per_node));
}

static char *node_list_flag(const struct rf_placed_world *placed,
                            const struct rf_allocation *allocation)
{
    size_t size = sizeof("--nodelist=") + (size_t)placed->node_count * RF_HOST_SIZE;
    struct rf_text text = rf_text_in(rf_allocate(size, 1), size);

    for (uint32_t i = 0; i < placed->node_count; i++)
        rf_text_add(&text, "%s%s",
                    i ? "," : "--nodelist=", allocation->names[placed->nodes[i]].name);
    return text.data;
}

static void write_command(const struct rf_run *run, const struct rf_allocation *allocation,
                          const struct rf_placed_world *placed, const struct rf_step *step,
                          struct rf_world *world)
{
    /* We end a failed world ourselves: srun would first wait for the site's KillWait, by default 30
     * s, and no signal gets through in that time. */
    static const char *const fixed[] = {
        "srun",     "--exact",     "--distribution=block", "--kill-on-bad-exit=0",
        "--wait=0", "--export=ALL"};
    struct rf_strings *words = &world->processes[0].command;

    for (size_t i = 0; i < RF_COUNT_OF(fixed); i++)
        rf_strings_add_copy(words, fixed[i]);
    rf_strings_add(words, rf_format("--error=/dev/fd/%d", RF_TASK_ERRORS_DESCRIPTOR));
    rf_strings_add(words, node_list_flag(placed, allocation));
    rf_strings_add(words, rf_format("--nodes=%u", placed->node_count));
    rf_strings_add(words, rf_format("--ntasks=%u", world->launch.world_size));
    rf_strings_add(words, rf_format("--ntasks-per-node=%u", placed->ranks_per_node));
    rf_strings_add(words, rf_format("--cpus-per-task=%u", step->cpus_per_task));
    /* A step's own share would be a hard limit. This gives it the job's memory and claims none. */
    rf_strings_add_copy(words, "--mem=0");
    if (allocation->gpus_per_node)
        rf_strings_add(words, rf_format("--gres=gpu:%u", placed->ranks_per_node));
    if (allocation->inside_step)
        rf_strings_add_copy(words, "--overlap");
    if (world->launch.only_world)
        rf_strings_add_copy(words, "--input=0");
    if (run->cpu_bind)
        rf_strings_add(words, rf_format("--cpu-bind=%s", run->cpu_bind));
    if (allocation->needs_pmix)
        rf_strings_add_copy(words, "--mpi=pmix");
    rf_add_rank_command("srun", "-", run->command, words);
}

static void warn_of_shortfall(const struct rf_run *run, const struct rf_allocation *allocation,
                              const struct rf_step *steps)
{
    const char *needs = getenv(RF_NEEDS_VARIABLE);

    /* Said at submission, or at the script's start. */
    if ((allocation->has_plan && allocation->plan.cpus.shortfall) ||
        rf_span_is(rf_span_of(needs), RF_NEEDS_WARNED))
        return;
    for (uint32_t i = 0; i < run->request.world_count; i++) {
        if (steps[i].cpus_per_task < steps[i].needed_per_task) {
            rf_say("the job has %u CPU%s for each rank of world %u, which needs %u; %s",
                   steps[i].cpus_per_task, rf_plural(steps[i].cpus_per_task), i,
                   steps[i].needed_per_task,
                   needs ? "submit it with the flags that `rankfit plan` shows"
                         : "give the --dp- options to sbatch or salloc, which then size the job");
            return;
        }
    }
}

static void order(struct rf_run *run, const struct rf_allocation *allocation,
                  const struct rf_placement *placement)
{
    struct rf_node_gpus *nodes = rf_allocate(allocation->node_count, sizeof(*nodes));
    uint32_t *waves = rf_allocate(run->request.world_count, sizeof(*waves));

    memcpy(nodes, allocation->gpus, allocation->node_count * sizeof(*nodes));
    rf_steps_schedule(placement->worlds, run->request.world_count, nodes, waves);
    for (uint32_t i = 0; i < run->request.world_count; i++)
        run->worlds[i].waves_before = waves[i] - 1;
    free(waves);
    free(nodes);
}

static int cut(struct rf_run *run, const struct rf_allocation *allocation,
               const struct rf_placement *placement)
{
    struct rf_resources resources = {allocation->node_count, allocation->resources,
                                     allocation->cpus_per_core, 0};
    struct rf_step *steps = rf_allocate(run->request.world_count, sizeof(*steps));
    struct rf_message error;

    if (allocation->has_plan)
        resources.overhead_cpus =
            rf_divide_up(allocation->plan.cpus.overhead, allocation->plan.layout.grid.nodes);
    if (!rf_steps_cut(&run->request, placement, &resources, steps, &error)) {
        free(steps);
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    }
    warn_of_shortfall(run, allocation, steps);
    if (allocation->gpus_per_node)
        order(run, allocation, placement);
    clean_environment();
    for (uint32_t i = 0; i < run->request.world_count; i++) {
        const struct rf_placed_world *placed = &placement->worlds[i];
        struct rf_world *world = &run->worlds[i];

        world->launch.nodes = placed->node_count;
        if (placed->node_count > 1)
            memcpy(world->launch.address, allocation->names[placed->nodes[0]].address,
                   RF_HOST_SIZE);
        rf_world_set_starter(world, RF_START_BY_SRUN);
        write_command(run, allocation, placed, &steps[i], world);
    }
    free(steps);
    return RF_EXIT_DONE;
}

int rf_steps_prepare(struct rf_run *run, const struct rf_allocation *allocation)
{
    struct rf_request *request = &run->request;
    struct rf_placement *placement = NULL;
    uint32_t fewest_cpus = UINT32_MAX, sharers;
    struct rf_message error;
    int status;

    if (request->world_count == 0)
        request->world_sizes[request->world_count++] =
            rf_min(allocation->node_count * rf_max(allocation->gpus_per_node, 1), RF_MAX_RANKS);
    if (!place(request, allocation, &placement, &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    for (uint32_t i = 0; i < allocation->node_count; i++)
        fewest_cpus = rf_min(fewest_cpus, allocation->resources[i].cpus);
    sharers = allocation->gpus_per_node
                  ? allocation->gpus_per_node
                  : rf_min(rf_request_ranks(request), places_per_node(allocation));
    status = rf_run_create_worlds(run, fewest_cpus / rf_max(sharers, 1), allocation->job_id);
    if (status == RF_EXIT_DONE)
        status = cut(run, allocation, placement);
    rf_placement_destroy(placement);
    return status;
}

void rf_steps_once_per_node(const struct rf_allocation *allocation, struct rf_strings *words)
{
    static const char *const fixed[] = {
        "srun",       "--whole",      "--ntasks-per-node=1", "--mem=0",
        "--mpi=none", "--input=none", "--export=ALL",        "--kill-on-bad-exit=1"};

    clean_environment();
    for (size_t i = 0; i < RF_COUNT_OF(fixed); i++)
        rf_strings_add_copy(words, fixed[i]);
    rf_strings_add(words, rf_format("--nodes=%u", allocation->node_count));
    rf_strings_add(words, rf_format("--ntasks=%u", allocation->node_count));
    rf_strings_add_copy(words, "--");
}
