/* CPUs are counted as --cpus-per-task counts them, but for the plan's total and its shortfall. */
#include "planner/sizing/raising.h"

#include "lib/base/arithmetic.h"
#include "planner/sizing/forecast.h"
#include "planner/sizing/workers.h"

struct raiser {
    const struct rf_partition *partition;
    const struct rf_job_flags *job_flags;
    struct rf_plan *plan;
    struct rf_plain_shape shape;
    struct rf_plain_cpus own;
    uint32_t room;           /* the most CPUs that every node has for each task or GPU */
    struct rf_message limit; /* what sets `room`, as rf_node_demand words it */
};

/* Of ranks that lie in blocks, the first node's load the most. */
static uint32_t need_of(const struct raiser *raiser, const struct rf_training *training,
                        uint32_t gpus)
{
    uint32_t loaders = rf_training_loaders_below(training, raiser->shape.gpus, gpus);

    return loaders * rf_training_need(training, true) +
           (gpus - loaders) * rf_training_need(training, false);
}

static uint32_t need_of_fullest(void *context, const struct rf_training *training)
{
    const struct raiser *raiser = context;

    return need_of(raiser, training, raiser->shape.most_gpus);
}

/* Whether the job's tasks may end up on any number of nodes, each with its own GPUs. That is so for
 * a range of nodes, and on newer releases for more tasks than the GPUs have CPUs. */
static bool has_open_node_count(const struct raiser *raiser)
{
    const struct rf_job_flags *job_flags = raiser->job_flags;
    const struct rf_plain_shape *shape = &raiser->shape;
    uint32_t cpus = raiser->own.per_gpu * job_flags->gpus_per_node.count;

    if (!job_flags->gpus_per_node.count || job_flags->tasks_per_node || job_flags->exclusive ||
        job_flags->max_nodes == shape->nodes || job_flags->gpus.count)
        return false;
    return (job_flags->max_nodes && job_flags->tasks > shape->nodes) ||
           (cpus && shape->tasks_per_node > cpus);
}

/* Slurm spreads the tasks of --nodes=2 --ntasks=8 by the CPUs that it finds, so with more of them
 * it would spread them otherwise. Of its choices, the even one gives every node its need. */
static bool evens_tasks(const struct raiser *raiser)
{
    const struct rf_job_flags *job_flags = raiser->job_flags;

    return !raiser->shape.tasks_are_even && job_flags->gpus_per_node.count &&
           !job_flags->cpus_per_gpu && job_flags->max_nodes == raiser->shape.nodes &&
           job_flags->tasks % job_flags->max_nodes == 0;
}

/* Whether the CPUs per GPU rise, as --cpus-per-task cannot give every node just its need. */
static bool goes_by_gpu(const struct raiser *raiser)
{
    const struct rf_job_flags *job_flags = raiser->job_flags;
    const struct rf_plain_shape *shape = &raiser->shape;
    bool gpus_are_known = job_flags->gpus_per_node.count || shape->fewest_gpus == shape->gpus;
    bool has_cpus_per_task =
        job_flags->cpus_per_task || raiser->own.multiplier > 1 || raiser->own.for_memory > 1;

    if (job_flags->cpus_per_gpu)
        return !job_flags->tasks_per_node;
    /* Beside these, Slurm gives a node too few CPUs for its GPUs, or holds the job. */
    if (job_flags->tasks_per_node || has_cpus_per_task ||
        rf_threads_per_cpu(raiser->partition, raiser->plan) > 1)
        return false;
    /* The CPUs of tasks that follow the GPUs are per GPU too, and keep the tasks in place. */
    return !shape->tasks_follow_gpus &&
           !(gpus_are_known && (shape->tasks_are_even || evens_tasks(raiser)));
}

/* The GPUs or the tasks that share the CPUs of the fullest node. */
static uint32_t sharers_in(const struct raiser *raiser, const struct rf_plain_shape *shape)
{
    return goes_by_gpu(raiser) ? shape->most_gpus
                               : rf_product(shape->tasks_per_node, raiser->own.multiplier);
}

static uint32_t sharers_of(const struct raiser *raiser)
{
    return sharers_in(raiser, &raiser->shape);
}

RF_PRINTF(3) static void limit_room(struct raiser *raiser, uint32_t cpus, const char *format, ...)
{
    va_list arguments;

    if (cpus >= raiser->room)
        return;
    raiser->room = cpus;
    va_start(arguments, format);
    rf_message_set_list(&raiser->limit, format, arguments);
    va_end(arguments);
}

static void find_room(struct raiser *raiser, const struct rf_forecast *forecast, bool nodes_differ)
{
    const struct rf_partition *line = &forecast->offer->line;
    const struct rf_plain_shape *shape = &forecast->shape;
    const struct rf_limit *of_node = &line->limits[RF_LIMIT_NODE_CPUS];
    const struct rf_limit *of_job = &line->limits[RF_LIMIT_CPUS];
    uint32_t threads = rf_threads_per_cpu(line, raiser->plan), memory = raiser->own.memory_per_cpu;
    /* Dividing by these turns hardware threads into the CPUs of one sharer. */
    uint32_t on_node = rf_product(sharers_in(raiser, shape), threads);
    uint32_t in_job = rf_product(
        goes_by_gpu(raiser) ? shape->gpus : rf_product(shape->tasks, raiser->own.multiplier),
        threads);

    limit_room(raiser, line->cpus_per_node / on_node, "%s can give",
               nodes_differ ? "the smallest that it may get" : "it");
    limit_room(raiser, rf_product(line->max_cpus_per_gpu, shape->most_gpus) / on_node,
               "MaxCpusPerGpu=%u allows", line->max_cpus_per_gpu);
    limit_room(raiser, of_node->most / on_node, "%s%s allows", of_node->kind, of_node->name);
    limit_room(raiser, of_job->most / in_job, "%s%s allows", of_job->kind, of_job->name);
    if (raiser->job_flags->stays_near_gpus)
        limit_room(raiser, line->even_share * shape->most_gpus / on_node,
                   "its GPUs' share of their sockets is");
    if (memory && line->memory_per_node)
        limit_room(raiser,
                   rf_product(line->memory_per_node / memory, raiser->own.multiplier) / on_node,
                   "at %u MiB per CPU its memory allows", memory);
    /* Slurm 22.05 then takes a core for each CPU per GPU. */
    if (raiser->job_flags->task_per_core && goes_by_gpu(raiser))
        limit_room(raiser, line->cpus_per_node / raiser->plan->cpus_per_core / on_node,
                   "under --ntasks-per-core=1 it can give");
    if (raiser->job_flags->overcommit)
        limit_room(raiser, 0, "under --overcommit it keeps its");
}

/* Each sharer gets whole cores. */
static uint32_t cap_of(const struct raiser *raiser)
{
    uint32_t sharers = sharers_of(raiser);

    return rf_max(rf_round_down(raiser->room, raiser->plan->cpus_per_core) * sharers,
                  raiser->own.fullest);
}

/* Sets the plan's CPUs per task or per GPU. Returns the job's CPUs. */
static uint32_t raise_to(const struct raiser *raiser, uint32_t node_cpus)
{
    struct rf_plan *plan = raiser->plan;
    uint32_t each = rf_round_up(rf_divide_up(node_cpus, sharers_of(raiser)), plan->cpus_per_core);

    plan->cpus_before = rf_round_up(raiser->own.fullest, plan->cpus_per_core);
    if (goes_by_gpu(raiser)) {
        plan->cpus_per_gpu = each;
        return each * raiser->shape.gpus;
    }
    plan->cpus_per_task = each;
    if (raiser->job_flags->cpus_per_gpu) /* the job's steps go by it */
        plan->cpus_per_gpu =
            each * raiser->own.multiplier * raiser->shape.tasks_per_node / raiser->shape.most_gpus;
    return each * raiser->own.multiplier * raiser->shape.tasks;
}

static void add_up(const struct raiser *raiser)
{
    const struct rf_plain_shape *shape = &raiser->shape;
    struct rf_plan *plan = raiser->plan;
    struct rf_cpus *cpus = &plan->cpus;
    uint32_t need = need_of(raiser, &plan->request.training, shape->most_gpus);
    uint32_t threads = rf_threads_per_cpu(raiser->partition, plan);
    uint32_t given = raiser->own.fullest, total = raiser->own.total, needed;

    *cpus = (struct rf_cpus){0};
    rf_workers_count_terms(&plan->request, cpus);
    needed = cpus->loader + cpus->ranks;
    /* Where Slurm spreads the tasks, a job has its CPUs if it has them in all. */
    if (!shape->tasks_are_even && total >= needed)
        given = rf_max(given, need);
    if (given < rf_min(need, cap_of(raiser)) && raiser->own.possible <= cap_of(raiser)) {
        given = rf_max(need, raiser->own.possible);
        if (!shape->tasks_are_even && !shape->tasks_follow_gpus && !goes_by_gpu(raiser))
            given = rf_max(given,
                           rf_product(rf_divide_up(needed, shape->tasks), shape->tasks_per_node));
        given = rf_min(given, cap_of(raiser));
        total = rf_max(total, raise_to(raiser, given));
    } else {
        cpus->kept = (total - rf_min(total, rf_round_up(needed, plan->cpus_per_core))) * threads;
    }
    cpus->total = total * threads;
    cpus->shortfall = rf_max(needed - rf_min(needed, total), need - rf_min(need, given)) * threads;
    cpus->rounding = cpus->total + cpus->shortfall - needed;
}

static struct rf_raised_flags flags_that_keep_shape(const struct raiser *raiser)
{
    const struct rf_job_flags *job_flags = raiser->job_flags;
    const struct rf_plain_shape *shape = &raiser->shape;
    bool cpus_follow_gpus = shape->tasks_follow_gpus && !job_flags->gpus_per_task.count &&
                            !job_flags->tasks_per_node && shape->nodes > 1 &&
                            raiser->own.multiplier == 1 && !job_flags->task_per_core &&
                            rf_threads_per_cpu(raiser->partition, raiser->plan) == 1;

    return (struct rf_raised_flags){
        /* Slurm 22.05 would look for the CPUs of all those tasks on one node. */
        .min_nodes = job_flags->tasks_per_gpu && !job_flags->max_nodes ? shape->nodes : 0,
        /* On a busy cluster, Slurm would look for the added CPUs on further nodes. */
        .max_nodes =
            job_flags->max_nodes || job_flags->spreads_tasks
                ? 0
                : rf_min(shape->nodes_if_small, raiser->partition->limits[RF_LIMIT_NODES].most),
        .tasks_per_node = evens_tasks(raiser) ? shape->tasks_per_node : 0,
        .counted_tasks = job_flags->tasks_per_gpu
                             ? shape->tasks
                             : rf_max(rf_max(job_flags->tasks, job_flags->min_nodes), 1),
        .cpus_per_gpu_if_packed =
            cpus_follow_gpus ? raiser->plan->cpus_per_task * (shape->tasks / shape->gpus) : 0,
    };
}

static void note_changes(const struct raiser *raiser, struct rf_proposal *proposal)
{
    const struct rf_job_flags *job_flags = raiser->job_flags;
    const struct rf_plan *plan = raiser->plan;
    uint32_t gpus = raiser->shape.gpus;
    uint32_t need = need_of(raiser, &plan->request.training, raiser->shape.most_gpus);

    if (job_flags->cpus_per_gpu && plan->cpus_per_gpu > job_flags->cpus_per_gpu)
        RF_NOTE(proposal, "--cpus-per-gpu raised from %u to %u", job_flags->cpus_per_gpu,
                plan->cpus_per_gpu);
    if (job_flags->cpus_per_task && plan->cpus_per_task > job_flags->cpus_per_task)
        RF_NOTE(proposal, "--cpus-per-task raised from %u to %u", job_flags->cpus_per_task,
                plan->cpus_per_task);
    if (plan->cpus_before && job_flags->memory_per_cpu)
        RF_NOTE(proposal, "under --mem-per-cpu, its memory grows with them");
    if (job_flags->exclusive && job_flags->cpus_per_task && raiser->shape.counts_tasks &&
        need > rf_product(job_flags->cpus_per_task, raiser->shape.tasks_per_node))
        RF_NOTE(proposal,
                "the job has whole nodes, but a step with --cpus-per-task=%u uses too few "
                "of their CPUs; make it %u",
                job_flags->cpus_per_task,
                rf_min(need, raiser->own.fullest) / raiser->shape.tasks_per_node);
    if (gpus > 1)
        RF_NOTE(proposal,
                "the job's tasks are Slurm's; with --dp-world-sizes=%u%s, rankfit starts a "
                "rank on each GPU",
                gpus,
                job_flags->tasks || job_flags->tasks_per_node ? " in place of their count" : "");
}

/* A job is only sure of the CPUs that it would have on nodes with the fewest threads per core. */
static struct rf_plain_cpus own_cpus(const struct raiser *raiser,
                                     const struct rf_forecasts *forecasts)
{
    struct rf_partition least = *raiser->partition;

    for (uint32_t i = 0; !raiser->job_flags->threads_per_core && i < forecasts->count; i++)
        least.threads_per_core =
            rf_min(least.threads_per_core, forecasts->items[i].offer->line.threads_per_core);
    return rf_plain_cpus_count(raiser->job_flags, &least, &raiser->shape,
                               rf_min(raiser->plan->cpus_per_core, least.threads_per_core));
}

bool rf_raise_cpus(const struct rf_offers *offers, const struct rf_job_flags *job_flags,
                   struct rf_partition *partition, struct rf_proposal *proposal,
                   struct rf_message *error)
{
    struct rf_plan *plan = &proposal->plan;
    struct raiser raiser = {partition, job_flags, .plan = plan, .room = UINT32_MAX};
    const struct rf_plain_shape *shape = &raiser.shape;
    struct rf_forecasts forecasts;

    proposal->lacks_nodes = rf_job_flags_gpu_total(job_flags) > 0;
    if (!rf_forecasts_make(offers, job_flags, &forecasts, partition, error))
        return false;
    proposal->lacks_nodes = false;
    if (!rf_workers_set_units(partition, job_flags, proposal, error) ||
        !rf_forecasts_merge(&forecasts, job_flags, &raiser.shape, error))
        return false;
    raiser.own = own_cpus(&raiser, &forecasts);
    if (has_open_node_count(&raiser))
        return RF_FAIL(error, RF_OPEN_NODE_COUNT);
    plan->request.world_count = 1;
    plan->request.world_sizes[0] = shape->gpus;
    proposal->world_nodes[0] = shape->nodes;
    plan->layout = (struct rf_layout){{shape->nodes, shape->most_gpus, 0}, shape->tasks_per_node};
    plan->own_cpus_per_task = rf_min(job_flags->cpus_per_task, RF_MAX_CPUS_PER_NODE);
    plan->cpus_per_task = rf_max(plan->own_cpus_per_task, 1);
    plan->cpu_multiplier = rf_min(raiser.own.multiplier, RF_MAX_CPUS_PER_NODE);
    for (uint32_t i = 0; i < forecasts.count; i++)
        find_room(&raiser, &forecasts.items[i], forecasts.count > 1);

    proposal->failure = RF_PLAN_REFUSED;
    if (!rf_request_check(&plan->request, error) ||
        !rf_workers_choose(
            partition,
            &(struct rf_node_demand){need_of_fullest, &raiser, cap_of(&raiser), raiser.limit},
            proposal, error))
        return false;
    add_up(&raiser);
    proposal->raised = flags_that_keep_shape(&raiser);
    note_changes(&raiser, proposal);
    return true;
}

uint32_t rf_raised_slots(const struct rf_plan *plan, uint32_t node_cpus, uint32_t cpus_per_task)
{
    uint32_t after = rf_plan_cpus_after(plan);
    uint32_t before = rf_divide_up((uint64_t)rf_min(node_cpus, after) * plan->cpus_before, after);

    return rf_max(rf_round_up(before, plan->cpus_per_core) / rf_max(cpus_per_task, 1), 1);
}
