/* CPUs are counted as --cpus-per-task counts them. Under --hint=nomultithread Slurm charges a
 * whole core for each, so only the job's total and its shortfall are in hardware threads. */
#include "planner/sizing/sizing.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/sizing/workers.h"

struct sizer {
    const struct rf_partition *partition;
    const struct rf_job_flags *job_flags;
    const struct rf_placed_world *placement;
    struct rf_proposal *proposal;
    struct rf_plan *plan;
    uint32_t threads_per_cpu;
    uint32_t asked;        /* per node, by the user's own flags */
    uint32_t site_cap;     /* per node */
    uint32_t cap;          /* per node: the larger of those two, in equal tasks of whole cores */
    struct rf_limit quota; /* Slurm's, per node */
    uint32_t *node_needs;  /* of the ranks on each node */
    uint32_t *node_steps;  /* the same in steps of equal tasks */
};

/* Whether every rank loads, so that all pieces of a world need the same. */
static bool all_load(const struct rf_training *training)
{
    return training->tensor_parallel == 1 && training->pipeline_parallel <= 2;
}

/* Whole cores for each rank in one piece of a world, which is its part on one node. */
static uint32_t need_of_piece(const struct rf_training *training,
                              const struct rf_placed_world *world, uint32_t piece,
                              uint32_t cpus_per_core)
{
    uint32_t ranks = world->ranks_per_node, size = world->node_count * ranks;
    uint32_t loaders = rf_training_loaders_below(training, size, (piece + 1) * ranks) -
                       rf_training_loaders_below(training, size, piece * ranks);

    return loaders * rf_round_up(rf_training_need(training, true), cpus_per_core) +
           (ranks - loaders) * rf_round_up(rf_training_need(training, false), cpus_per_core);
}

uint32_t rf_size_task(const struct rf_training *training, const struct rf_placed_world *world,
                      uint32_t cpus_per_core)
{
    uint32_t neediest = 0, pieces = all_load(training) ? 1 : world->node_count;

    for (uint32_t piece = 0; piece < pieces; piece++)
        neediest = rf_max(neediest, need_of_piece(training, world, piece, cpus_per_core));
    return rf_round_up(rf_divide_up(neediest, world->ranks_per_node), cpus_per_core) *
           (1 + training->neighbours);
}

static uint32_t largest_of(const uint32_t *values, uint32_t count)
{
    uint32_t largest = 0;

    for (uint32_t i = 0; i < count; i++)
        largest = rf_max(largest, values[i]);
    return largest;
}

/* Fills in the demand of each node, and returns that of the neediest. */
static uint32_t measure(void *context, const struct rf_training *training)
{
    struct sizer *sizer = context;
    struct rf_plan *plan = sizer->plan;
    uint32_t nodes = plan->layout.grid.nodes;

    memset(sizer->node_needs, 0, nodes * sizeof(uint32_t));
    memset(sizer->node_steps, 0, nodes * sizeof(uint32_t));
    for (uint32_t i = 0; i < plan->request.world_count; i++) {
        const struct rf_placed_world *world = &sizer->placement[i];
        uint32_t per_task = rf_size_task(training, world, plan->cpus_per_core);
        uint32_t need = 0;

        for (uint32_t piece = 0; piece < world->node_count; piece++) {
            if (piece == 0 || !all_load(training))
                need = need_of_piece(training, world, piece, plan->cpus_per_core);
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

/* What -c and --cpus-per-gpu come to on a node. */
static uint32_t typed_cpus(const struct sizer *sizer)
{
    const struct rf_layout *layout = &sizer->plan->layout;
    uint64_t by_task = (uint64_t)sizer->job_flags->cpus_per_task * layout->tasks_per_node;
    uint64_t by_gpu = (uint64_t)sizer->job_flags->cpus_per_gpu * layout->grid.gpus_per_node;

    return rf_saturate(by_task > by_gpu ? by_task : by_gpu);
}

static bool refuse_cores(const struct sizer *sizer, struct rf_message *error)
{
    return rf_refuse(sizer->proposal, error,
                     rf_message_of("a node cannot give a core to each of its ranks and tasks"),
                     rf_message_of("spread the job with a larger --nodes, or use fewer tasks"));
}

/* Suggests the flag that was typed, as sbatch refuses -c beside --cpus-per-gpu. */
static bool refuse_cpus(const struct sizer *sizer, uint32_t asked, struct rf_message *error)
{
    const struct rf_layout *layout = &sizer->plan->layout;
    uint32_t most = equal_tasks_within(sizer, node_cpus(sizer));
    const char *flag = "mincpus";

    if (typed_cpus(sizer) > node_cpus(sizer)) {
        bool per_gpu = sizer->job_flags->cpus_per_gpu > 0;

        flag = per_gpu ? "cpus-per-gpu" : "cpus-per-task";
        most /= per_gpu ? layout->grid.gpus_per_node : layout->tasks_per_node;
    }
    return rf_refuse(
        sizer->proposal, error,
        rf_message_of("the job asks for %u CPUs on nodes of %u", asked, node_cpus(sizer)),
        rf_message_of("leave the CPUs to the plan, or use --%s=%u", flag, most));
}

static uint32_t memory_per_cpu(const struct sizer *sizer)
{
    return sizer->job_flags->memory_per_gpu
               ? 0
               : rf_job_flags_memory_per_cpu(sizer->job_flags,
                                             sizer->partition->default_memory_per_cpu);
}

/* Slurm refuses more CPUs than the memory has room for, or than it can multiply for MaxMemPerCPU.
 * The ranks keep their own cores, and then Slurm says what is amiss. */
static uint32_t memory_cap(const struct sizer *sizer)
{
    const struct rf_partition *partition = sizer->partition;
    uint32_t per_cpu = memory_per_cpu(sizer), cap = UINT32_MAX;
    uint32_t least = sizer->plan->layout.grid.gpus_per_node * sizer->plan->cpus_per_core;

    if (per_cpu && partition->memory_per_node)
        cap = partition->memory_per_node / per_cpu / sizer->threads_per_cpu;
    if (partition->max_memory_per_cpu && per_cpu > partition->max_memory_per_cpu)
        cap = rf_min(cap, node_cpus(sizer) / rf_divide_up(per_cpu, partition->max_memory_per_cpu));
    return rf_max(cap, equal_tasks_over(sizer, least));
}

static bool refuse_quota(const struct sizer *sizer, uint32_t cpus, struct rf_message *error)
{
    const struct rf_limit *limits = sizer->partition->limits;
    uint32_t threads = cpus * sizer->threads_per_cpu;
    bool is_per_node = threads > limits[RF_LIMIT_NODE_CPUS].most;
    const struct rf_limit *limit = &limits[is_per_node ? RF_LIMIT_NODE_CPUS : RF_LIMIT_CPUS];

    return rf_refuse(sizer->proposal, error,
                     rf_message_of("the job needs %u CPUs%s, and %s%s allows %u",
                                   threads * (is_per_node ? 1 : sizer->plan->layout.grid.nodes),
                                   is_per_node ? " on a node" : "", limit->kind, limit->name,
                                   limit->most),
                     rf_message_of("%s", cpus == sizer->asked ? "leave the CPUs to the plan"
                                                              : "use fewer ranks"));
}

/* Slurm adds CPUs for --exclusive and for MaxMemPerCPU. Planning them gives them to the tasks. */
static bool set_caps(struct sizer *sizer, struct rf_message *error)
{
    const struct rf_partition *partition = sizer->partition;
    const struct rf_job_flags *job_flags = sizer->job_flags;
    const struct rf_layout *layout = &sizer->plan->layout;
    uint32_t whole_node = equal_tasks_within(sizer, node_cpus(sizer));
    uint32_t asked = rf_max(typed_cpus(sizer), job_flags->cpus_per_node), most;

    if (whole_node == 0)
        return refuse_cores(sizer, error);
    if (asked > node_cpus(sizer))
        return refuse_cpus(sizer, asked, error);
    if (partition->max_memory_per_cpu)
        asked = rf_max(
            asked, rf_divide_up(job_flags->all_memory ? partition->memory_per_node
                                                      : job_flags->memory_per_node,
                                (uint64_t)partition->max_memory_per_cpu * sizer->threads_per_cpu));
    if (job_flags->exclusive || asked > whole_node)
        asked = whole_node;
    sizer->asked = equal_tasks_over(sizer, asked);
    sizer->site_cap = rf_min(partition->cpus_per_node,
                             rf_product(partition->max_cpus_per_gpu, layout->grid.gpus_per_node)) /
                      sizer->threads_per_cpu;
    sizer->quota = partition->limits[RF_LIMIT_CPUS];
    sizer->quota.most /= layout->grid.nodes;
    rf_limit_tighten(&sizer->quota, partition->limits[RF_LIMIT_NODE_CPUS]);
    sizer->quota.most /= sizer->threads_per_cpu;
    if (sizer->asked > sizer->quota.most)
        return refuse_quota(sizer, sizer->asked, error);
    most = rf_min(rf_min(sizer->site_cap, sizer->quota.most), memory_cap(sizer));
    sizer->cap = rf_max(equal_tasks_within(sizer, most), sizer->asked);
    return true;
}

static bool choose_workers(struct sizer *sizer, struct rf_message *error)
{
    struct rf_node_demand demand = {measure, sizer, sizer->cap, {"it can give"}};
    struct rf_training bare = sizer->plan->request.training;
    uint32_t least;

    bare.workers = bare.rank_cpus = 0;
    least = equal_tasks_over(sizer, measure(sizer, &bare));
    if (least > sizer->quota.most)
        return refuse_quota(sizer, least, error);
    if (least > sizer->cap)
        return refuse_cores(sizer, error);
    if (memory_cap(sizer) < rf_min(sizer->quota.most, sizer->site_cap))
        rf_message_set(&demand.limit, "at %u MiB per CPU its memory allows", memory_per_cpu(sizer));
    else if (sizer->quota.most < sizer->site_cap)
        rf_message_set(&demand.limit, "%s%s allows", sizer->quota.kind, sizer->quota.name);
    else if (sizer->site_cap < node_cpus(sizer) && sizer->cap <= sizer->site_cap)
        rf_message_set(&demand.limit, "MaxCpusPerGpu=%u allows",
                       sizer->partition->max_cpus_per_gpu);
    return rf_workers_choose(sizer->partition, &demand, sizer->proposal, error);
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
    rf_workers_count_terms(&plan->request, cpus);
    for (uint32_t node = 0; node < nodes; node++)
        if (sizer->node_needs[node] > given)
            cpus->shortfall += (sizer->node_needs[node] - given) * sizer->threads_per_cpu;
    cpus->rounding = cpus->total + cpus->shortfall - cpus->loader - cpus->ranks - cpus->overhead;
    plan->cpus_per_task = given / plan->layout.tasks_per_node;
}

static void note_users_cpus(const struct sizer *sizer)
{
    const struct rf_plan *plan = sizer->plan;
    uint32_t given = rf_plan_task_cpus(plan);
    uint32_t typed = typed_cpus(sizer);

    if (typed && typed < given && sizer->job_flags->cpus_per_gpu)
        RF_NOTE(sizer->proposal, "--cpus-per-gpu=%u gives %u CPUs on a node; raised to %u",
                sizer->job_flags->cpus_per_gpu, typed, given);
    else if (typed && typed < given)
        RF_NOTE(sizer->proposal, "--cpus-per-task raised from %u to %u",
                sizer->job_flags->cpus_per_task, plan->cpus_per_task);
    else if (typed > given)
        RF_NOTE(sizer->proposal,
                "your flags ask for %u CPUs on a node; lowered to %u, the most that it has "
                "in equal tasks of whole cores",
                typed, given);
    if (given > sizer->site_cap && !sizer->job_flags->exclusive)
        RF_NOTE(sizer->proposal,
                "your flags ask for %u CPUs on a node, above the %u of MaxCpusPerGpu=%u; kept",
                given, sizer->site_cap, sizer->partition->max_cpus_per_gpu);
}

bool rf_size_cpus(const struct rf_partition *partition, const struct rf_job_flags *job_flags,
                  const struct rf_placed_world *placement, struct rf_proposal *proposal,
                  struct rf_message *error)
{
    struct sizer sizer = {partition, job_flags, placement, proposal, .plan = &proposal->plan};
    uint32_t nodes = proposal->plan.layout.grid.nodes;
    bool sized;

    if (!rf_workers_set_units(partition, job_flags, proposal, error))
        return false;
    sizer.threads_per_cpu = rf_threads_per_cpu(partition, sizer.plan);
    if (!set_caps(&sizer, error))
        return false;
    sizer.node_needs = calloc(nodes, 2 * sizeof(uint32_t));
    if (!sizer.node_needs) {
        proposal->failure = RF_PLAN_NO_MEMORY;
        return false;
    }
    sizer.node_steps = sizer.node_needs + nodes;

    sized = choose_workers(&sizer, error);
    if (sized) {
        measure(&sizer, &sizer.plan->request.training);
        add_up(&sizer);
        note_users_cpus(&sizer);
    }
    free(sizer.node_needs);
    return sized;
}
