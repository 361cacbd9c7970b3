/* CPUs are counted as --cpus-per-task counts them. Under --hint=nomultithread Slurm charges a
 * whole core for each, so only the job's total and its shortfall are in hardware threads. */
#include "planner/sizing.h"

#include <stdlib.h>
#include <string.h>

#include "planner/arithmetic.h"
#include "planner/demand.h"
#include "planner/describe.h"

#define NO_CORE_EACH                                             \
    "a node cannot give a core to each of its ranks and tasks; " \
    "spread the job with a larger --nodes, or use fewer tasks"

struct sizer {
    const struct rf_partition *partition;
    const struct rf_stated *stated;
    const struct rf_placement *placement;
    struct rf_proposal *proposal;
    struct rf_plan *plan;
    uint32_t threads_per_cpu;
    uint32_t asked;       /* per node, by the user's own flags */
    uint32_t site_cap;    /* per node */
    uint32_t cap;         /* per node: the larger of those two, in equal tasks of whole cores */
    uint32_t *node_needs; /* of the ranks on each node */
    uint32_t *node_steps; /* the same in steps of equal tasks */
};

static uint32_t largest_of(const uint32_t *values, uint32_t count)
{
    uint32_t largest = 0;

    for (uint32_t i = 0; i < count; i++)
        largest = rf_max(largest, values[i]);
    return largest;
}

/* Fills in the demand of each node, and returns that of the neediest. */
static uint32_t measure(struct sizer *sizer, uint32_t workers)
{
    struct rf_plan *plan = sizer->plan;
    struct rf_training training = plan->request.training;
    uint32_t nodes = plan->layout.grid.nodes;

    training.workers = workers;
    memset(sizer->node_needs, 0, nodes * sizeof(uint32_t));
    memset(sizer->node_steps, 0, nodes * sizeof(uint32_t));
    for (uint32_t i = 0; i < plan->request.world_count; i++) {
        const struct rf_placed_world *world = &sizer->placement->worlds[i];
        uint32_t per_task = rf_demand_per_task(&training, world, plan->cpus_per_core);
        uint32_t need = 0;

        for (uint32_t piece = 0; piece < world->node_count; piece++) {
            if (piece == 0 || !rf_demand_is_even(&training))
                need = rf_demand_of_piece(&training, world, piece, plan->cpus_per_core);
            sizer->node_needs[world->nodes[piece]] += need;
            sizer->node_steps[world->nodes[piece]] += per_task * world->ranks_per_node;
        }
    }
    return largest_of(sizer->node_needs, nodes);
}

static uint32_t equal_tasks_within(const struct sizer *sizer, uint32_t cpus)
{
    return rf_round_down(cpus, sizer->plan->layout.tasks_per_node * sizer->plan->cpus_per_core);
}

static uint32_t equal_tasks_over(const struct sizer *sizer, uint32_t cpus)
{
    return rf_round_up(cpus, sizer->plan->layout.tasks_per_node * sizer->plan->cpus_per_core);
}

static uint32_t node_cpus(const struct sizer *sizer)
{
    return sizer->partition->cpus_per_node / sizer->threads_per_cpu;
}

static bool set_units(struct sizer *sizer, struct rf_message *error)
{
    uint32_t threads = sizer->partition->threads_per_core;
    uint32_t used = sizer->stated->threads_per_core ? sizer->stated->threads_per_core : threads;
    struct rf_training *training = &sizer->plan->request.training;

    if (used > threads || threads % used)
        return RF_FAIL(error, "--threads-per-core=%u does not divide cores of %u thread%s; use %u",
                       used, threads, rf_plural(threads), threads);
    sizer->threads_per_cpu = threads / used;
    sizer->plan->cpus_per_core = used;
    training->worker_cpus = sizer->partition->cpu_unit == RF_UNIT_CORE ? used : 1;
    if (training->rank_cpus == RF_UNSET)
        training->rank_cpus = sizer->partition->rank_cpus;
    return true;
}

/* What -c and --cpus-per-gpu come to on a node. */
static uint32_t typed_cpus(const struct sizer *sizer)
{
    const struct rf_layout *layout = &sizer->plan->layout;
    uint64_t by_task = (uint64_t)sizer->stated->cpus_per_task * layout->tasks_per_node;
    uint64_t by_gpu = (uint64_t)sizer->stated->cpus_per_gpu * layout->grid.gpus_per_node;

    return rf_saturate(by_task > by_gpu ? by_task : by_gpu);
}

/* Suggests the flag that was typed, as sbatch refuses -c beside --cpus-per-gpu. */
static bool refuse_cpus(const struct sizer *sizer, uint32_t asked, struct rf_message *error)
{
    const struct rf_layout *layout = &sizer->plan->layout;
    uint32_t most = equal_tasks_within(sizer, node_cpus(sizer));
    const char *flag = "mincpus";

    if (typed_cpus(sizer) > node_cpus(sizer)) {
        bool per_gpu = sizer->stated->cpus_per_gpu > 0;

        flag = per_gpu ? "cpus-per-gpu" : "cpus-per-task";
        most /= per_gpu ? layout->grid.gpus_per_node : layout->tasks_per_node;
    }
    return RF_FAIL(error,
                   "the job asks for %u CPUs on nodes of %u; leave the CPUs to the plan, "
                   "or use --%s=%u",
                   asked, node_cpus(sizer), flag, most);
}

/* Slurm adds CPUs for --exclusive and for MaxMemPerCPU. Planning them gives them to the tasks. */
static bool set_caps(struct sizer *sizer, struct rf_message *error)
{
    const struct rf_partition *partition = sizer->partition;
    const struct rf_stated *stated = sizer->stated;
    const struct rf_layout *layout = &sizer->plan->layout;
    uint32_t whole_node = equal_tasks_within(sizer, node_cpus(sizer));
    uint32_t asked = rf_max(typed_cpus(sizer), stated->cpus_per_node);

    if (whole_node == 0)
        return RF_FAIL(error, NO_CORE_EACH);
    if (asked > node_cpus(sizer))
        return refuse_cpus(sizer, asked, error);
    if (partition->max_memory_per_cpu)
        asked = rf_max(
            asked,
            rf_divide_up(stated->all_memory ? partition->memory_per_node : stated->memory_per_node,
                         (uint64_t)partition->max_memory_per_cpu * sizer->threads_per_cpu));
    if (stated->exclusive || asked > whole_node)
        asked = whole_node;
    sizer->asked = equal_tasks_over(sizer, asked);
    sizer->site_cap =
        rf_min(partition->cpus_per_node,
               rf_saturate((uint64_t)partition->max_cpus_per_gpu * layout->grid.gpus_per_node)) /
        sizer->threads_per_cpu;
    sizer->cap = rf_max(equal_tasks_within(sizer, sizer->site_cap), sizer->asked);
    return true;
}

static uint32_t default_workers(const struct sizer *sizer)
{
    const struct rf_partition *partition = sizer->partition;
    const struct rf_training *training = &sizer->plan->request.training;
    uint32_t share =
        rf_min(partition->cpus_per_node / partition->gpus_per_node, partition->max_cpus_per_gpu);

    if (partition->default_workers != RF_UNSET)
        return partition->default_workers;
    share = rf_round_down(share / sizer->threads_per_cpu, sizer->plan->cpus_per_core);
    share -= rf_min(share, training->rank_cpus);
    return rf_min(share / training->worker_cpus, RF_MAX_WORKERS);
}

/* RF_UNSET if the ranks do not fit even without workers. */
static uint32_t most_workers_below(struct sizer *sizer, uint32_t too_many)
{
    uint32_t fitting = 0;

    if (measure(sizer, 0) > sizer->cap)
        return RF_UNSET;
    while (fitting + 1 < too_many) {
        uint32_t middle = (fitting + too_many) / 2;

        *(measure(sizer, middle) <= sizer->cap ? &fitting : &too_many) = middle;
    }
    return fitting;
}

static bool a_core_each_fits(struct sizer *sizer)
{
    struct rf_training *training = &sizer->plan->request.training;
    uint32_t rank_cpus = training->rank_cpus, need;

    training->rank_cpus = 0;
    need = measure(sizer, 0);
    training->rank_cpus = rank_cpus;
    return need <= sizer->cap;
}

/* Applies OnExcess to workers that need more than the cap. */
static bool handle_excess(struct sizer *sizer, uint32_t need, bool defaulted,
                          struct rf_message *error)
{
    struct rf_training *training = &sizer->plan->request.training;
    uint32_t policy = defaulted ? RF_EXCESS_REDUCE : sizer->partition->on_excess;
    uint32_t fitting = most_workers_below(sizer, training->workers);
    char buffer[160];
    struct rf_text limit = rf_text_in(buffer, sizeof(buffer));

    rf_text_add(&limit, "%u CPUs on a node, and ", need);
    if (sizer->site_cap < node_cpus(sizer) && sizer->cap <= sizer->site_cap)
        rf_text_add(&limit, "MaxCpusPerGpu=%u allows %u", sizer->partition->max_cpus_per_gpu,
                    sizer->cap);
    else
        rf_text_add(&limit, "it can give %u", sizer->cap);

    if (fitting == RF_UNSET && !a_core_each_fits(sizer))
        return RF_FAIL(error, NO_CORE_EACH);
    if (fitting == RF_UNSET && sizer->partition->on_excess != RF_EXCESS_SHARE)
        return RF_FAIL(error, "ranks with %u CPUs of their own need %s; lower --dp-rank-cpus",
                       training->rank_cpus, buffer);
    if (fitting == RF_UNSET) {
        rf_message_set(rf_proposal_note(sizer->proposal), "the ranks need %s, so they share them",
                       buffer);
    } else if (policy == RF_EXCESS_REJECT) {
        return RF_FAIL(error, "%u workers per rank need %s; use --dp-workers=%u", training->workers,
                       buffer, fitting);
    } else if (policy == RF_EXCESS_SHARE) {
        rf_message_set(rf_proposal_note(sizer->proposal),
                       "%u workers per rank need %s, so they share them; --dp-workers=%u would fit",
                       training->workers, buffer, fitting);
    } else {
        rf_message_set(rf_proposal_note(sizer->proposal),
                       "%u workers per rank need %s, so the workers are reduced to %u",
                       training->workers, buffer, fitting);
        training->workers = fitting;
    }
    measure(sizer, training->workers);
    return true;
}

static void count_rank_terms(const struct rf_request *request, struct rf_cpus *cpus)
{
    const struct rf_training *training = &request->training;
    uint32_t loaders = 0;

    for (uint32_t i = 0; i < request->world_count; i++)
        loaders +=
            rf_training_loaders_below(training, request->world_sizes[i], request->world_sizes[i]);
    cpus->loader = loaders * training->workers * training->worker_cpus;
    cpus->ranks = loaders * rf_training_need(training, true) - cpus->loader +
                  (rf_request_ranks(request) - loaders) * rf_training_need(training, false);
}

static void add_up(struct sizer *sizer)
{
    struct rf_plan *plan = sizer->plan;
    struct rf_cpus *cpus = &plan->cpus;
    uint32_t nodes = plan->layout.grid.nodes, overhead = 0, planned, given;
    uint32_t want =
        largest_of(rf_plan_is_for_launcher(plan) ? sizer->node_needs : sizer->node_steps, nodes);

    if (!rf_request_is_one_world(&plan->request) && want < sizer->cap)
        overhead = rf_min(sizer->partition->overhead_cpus, sizer->cap - want);
    planned = rf_min(equal_tasks_over(sizer, want + overhead), sizer->cap);
    given = rf_max(planned, sizer->asked);

    *cpus = (struct rf_cpus){
        .overhead = overhead * nodes,
        .total = given * nodes * sizer->threads_per_cpu,
        .kept = (given - planned) * nodes * sizer->threads_per_cpu,
    };
    count_rank_terms(&plan->request, cpus);
    for (uint32_t node = 0; node < nodes; node++)
        if (sizer->node_needs[node] > given)
            cpus->shortfall += (sizer->node_needs[node] - given) * sizer->threads_per_cpu;
    cpus->rounding = cpus->total + cpus->shortfall - cpus->loader - cpus->ranks - cpus->overhead;
    plan->cpus_per_task = given / plan->layout.tasks_per_node;
}

static void note_users_cpus(const struct sizer *sizer)
{
    const struct rf_plan *plan = sizer->plan;
    uint32_t given = plan->cpus_per_task * plan->layout.tasks_per_node;
    uint32_t typed = typed_cpus(sizer);

    if (typed && typed < given && sizer->stated->cpus_per_gpu)
        rf_message_set(rf_proposal_note(sizer->proposal),
                       "--cpus-per-gpu=%u gives %u CPUs on a node; raised to %u",
                       sizer->stated->cpus_per_gpu, typed, given);
    else if (typed && typed < given)
        rf_message_set(rf_proposal_note(sizer->proposal), "--cpus-per-task raised from %u to %u",
                       sizer->stated->cpus_per_task, plan->cpus_per_task);
    else if (typed > given)
        rf_message_set(rf_proposal_note(sizer->proposal),
                       "your flags ask for %u CPUs on a node; lowered to %u, the most that it has "
                       "in equal tasks of whole cores",
                       typed, given);
    if (given > sizer->site_cap && !sizer->stated->exclusive)
        rf_message_set(
            rf_proposal_note(sizer->proposal),
            "your flags ask for %u CPUs on a node, above the %u of MaxCpusPerGpu=%u; kept", given,
            sizer->site_cap, sizer->partition->max_cpus_per_gpu);
}

bool rf_size_cpus(const struct rf_partition *partition, const struct rf_stated *stated,
                  const struct rf_placement *placement, struct rf_proposal *proposal,
                  struct rf_message *error)
{
    struct sizer sizer = {partition, stated, placement, proposal, .plan = &proposal->plan};
    struct rf_request *request = &proposal->plan.request;
    struct rf_training *training = &request->training;
    uint32_t nodes = proposal->plan.layout.grid.nodes, need;
    bool defaulted = training->workers == RF_UNSET, sized;

    if (!set_units(&sizer, error) || !set_caps(&sizer, error))
        return false;
    sizer.node_needs = calloc(nodes, 2 * sizeof(uint32_t));
    if (!sizer.node_needs)
        return RF_FAIL(error, RF_PLAN_OUT_OF_MEMORY);
    sizer.node_steps = sizer.node_needs + nodes;

    if (defaulted)
        training->workers = default_workers(&sizer);
    if (request->auto_workers)
        rf_describe_auto_workers(request,
                                 !defaulted                               ? RF_WORKERS_STATED
                                 : partition->default_workers != RF_UNSET ? RF_WORKERS_OF_SITE
                                                                          : RF_WORKERS_EVEN_SHARE,
                                 rf_proposal_note(proposal));
    need = measure(&sizer, training->workers);
    sized =
        need <= sizer.cap || handle_excess(&sizer, need, defaulted || request->auto_workers, error);
    if (sized) {
        add_up(&sizer);
        note_users_cpus(&sizer);
    }
    free(sizer.node_needs);
    return sized;
}
