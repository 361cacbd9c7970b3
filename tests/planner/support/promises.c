#include "tests/planner/support/promises.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/ranks/encoding.h"
#include "planner/sizing/plan_job.h"

#define PROMISE(condition, words) \
    do {                          \
        if (!(condition))         \
            return words;         \
    } while (0)

static const char *check_line(const struct rf_partition *line, const struct rf_job_flags *job_flags,
                              const struct rf_plan *plan)
{
    const struct rf_grid *grid = &plan->layout.grid;
    /* A job that takes one thread of each core has more on nodes with more threads. */
    uint32_t cpus = job_flags->threads_per_core == 1
                        ? rf_plan_task_cpus(plan) * line->threads_per_core
                        : plan->cpus.total / grid->nodes;
    bool asks_for_cpus = job_flags->cpus_per_task || job_flags->cpus_per_gpu ||
                         job_flags->cpus_per_node || job_flags->exclusive || line->exclusive ||
                         job_flags->memory_per_node || job_flags->all_memory;

    PROMISE(grid->gpus_per_node <= line->gpus_per_node, "a node has the job's GPUs");
    PROMISE(cpus <= line->cpus_per_node, "a node has the job's CPUs");
    PROMISE(asks_for_cpus || cpus <= (uint64_t)line->max_cpus_per_gpu * grid->gpus_per_node,
            "only the user's own flags go above MaxCpusPerGpu");
    for (uint32_t i = 0; i < plan->request.world_count; i++)
        PROMISE(plan->request.world_sizes[i] <= line->max_world_size,
                "no world is above MaxWorldSize");
    return NULL;
}

/* A partition has a line for each GPU type, and the job needs enough nodes among those it fits. */
static const char *check_caps(const struct rf_site *site, const struct rf_job_flags *job_flags,
                              const struct rf_proposal *proposal)
{
    struct rf_span rest = rf_span_of(proposal->partitions), name;

    while (rf_span_next(&rest, ",", &name)) {
        const char *broken = "a partition has the job's nodes";
        uint64_t nodes = 0;

        for (uint32_t i = 0; i < site->partition_count; i++) {
            const struct rf_partition *line = &site->partitions[i];
            const char *fault;

            if (!rf_span_is(name, line->name))
                continue;
            fault = check_line(line, job_flags, &proposal->plan);
            nodes += fault ? 0 : line->nodes;
            broken = fault ? fault : broken;
        }
        PROMISE(proposal->plan.layout.grid.nodes <= nodes, broken);
    }
    return NULL;
}

static const char *check_terms(const struct rf_plan *plan)
{
    const struct rf_training *training = &plan->request.training;
    const struct rf_cpus *cpus = &plan->cpus;
    uint64_t of_tasks =
        (uint64_t)plan->layout.grid.nodes * plan->layout.tasks_per_node * plan->cpus_per_task;
    uint64_t loader = 0, own = 0;

    for (uint32_t i = 0; i < plan->request.world_count; i++) {
        uint32_t size = plan->request.world_sizes[i];

        for (uint32_t rank = 0; rank < size; rank++) {
            uint32_t stage = rank / (size / training->pipeline_parallel);
            bool loads = rank % training->tensor_parallel == 0 &&
                         (stage == 0 || stage == training->pipeline_parallel - 1);
            uint32_t workers = loads ? training->workers * training->worker_cpus : 0;

            loader += workers;
            own += workers || training->rank_cpus ? training->rank_cpus : 1;
        }
    }
    PROMISE(cpus->loader == loader, "loader is the loading ranks x their workers");
    PROMISE(cpus->ranks == own, "ranks is the ranks' own CPUs");
    /* In 64 bits, so that a term that has wrapped below 0 shows. */
    PROMISE(loader + own + cpus->overhead + cpus->rounding ==
                (uint64_t)cpus->total + cpus->shortfall,
            "the terms add up to the total");
    PROMISE(cpus->kept <= cpus->rounding, "the user's extra CPUs are part of the rounding");
    if (plan->keeps_tasks)
        return NULL;
    PROMISE(of_tasks && cpus->total % of_tasks == 0, "the tasks share the total");
    PROMISE(plan->cpus_per_task % plan->cpus_per_core == 0, "a task has whole cores");
    PROMISE(!cpus->overhead || !cpus->shortfall, "the overhead goes before the ranks run short");
    return NULL;
}

static const char *check_wishes(const struct rf_request *request,
                                const struct rf_job_flags *job_flags, const struct rf_plan *plan)
{
    const struct rf_grid *grid = &plan->layout.grid;
    const struct {
        uint64_t wished, planned;
    } counts[] = {
        {job_flags->tasks, (uint64_t)grid->nodes * plan->layout.tasks_per_node},
        {job_flags->tasks_per_node, plan->layout.tasks_per_node},
        {job_flags->gpus.count, (uint64_t)grid->nodes * grid->gpus_per_node},
        {job_flags->gpus_per_node.count, grid->gpus_per_node},
        {(uint64_t)job_flags->gpus_per_task.count * plan->layout.tasks_per_node,
         grid->gpus_per_node},
    };

    for (size_t i = 0; i < RF_COUNT_OF(counts); i++)
        PROMISE(!counts[i].wished || counts[i].wished == counts[i].planned,
                "the user's tasks and GPUs are kept");
    PROMISE(grid->nodes >= job_flags->min_nodes &&
                (!job_flags->max_nodes || grid->nodes <= job_flags->max_nodes),
            "the user's nodes are kept");
    PROMISE(!request->world_count || rf_request_same_worlds(request, &plan->request),
            "the user's worlds are kept");
    PROMISE(plan->request.training.workers <= request->training.workers, "workers never grow");
    return NULL;
}

/* Hands out each node's GPUs one by one. */
static const char *check_gpus(const struct rf_proposal *proposal,
                              const struct rf_placed_world *placement, uint32_t *given)
{
    const struct rf_request *request = &proposal->plan.request;
    const struct rf_grid *grid = &proposal->plan.layout.grid;

    for (uint32_t i = 0; i < request->world_count; i++) {
        const struct rf_placed_world *world = &placement[i];

        PROMISE(world->node_count * world->ranks_per_node == request->world_sizes[i],
                "a world lies evenly, with a GPU for each rank");
        PROMISE(world->node_count == proposal->world_nodes[i], "placing again gives the same");
        for (uint32_t piece = 0; piece < world->node_count; piece++) {
            uint32_t node = world->nodes[piece];

            PROMISE(node < grid->nodes && (piece == 0 || node > world->nodes[piece - 1]),
                    "a world's nodes are distinct, and the job's");
            given[node] += world->ranks_per_node;
            PROMISE(given[node] <= grid->gpus_per_node, "no GPU is given twice");
        }
    }
    return NULL;
}

/* As the job's steps do: from the plan's text alone. */
static const char *check_placement(const struct rf_proposal *proposal)
{
    char encoded[RF_ENCODED_PLAN_SIZE], again[RF_ENCODED_PLAN_SIZE];
    struct rf_text text = rf_text_in(encoded, sizeof(encoded));
    struct rf_placed_world *placement = NULL;
    const char *broken;
    struct rf_plan plan;
    uint32_t *given;

    rf_plan_encode(&proposal->plan, &text);
    PROMISE(!text.cut && rf_plan_decode(encoded, &plan), "the plan's text can be read");
    text = rf_text_in(again, sizeof(again));
    rf_plan_encode(&plan, &text);
    PROMISE(strcmp(encoded, again) == 0, "the plan's text holds all of it");
    PROMISE(rf_plan_place(&plan, &placement) == RF_FITS, "the plan can be placed");
    given = calloc(plan.layout.grid.nodes, sizeof(*given));
    broken = given ? check_gpus(proposal, placement, given) : "the test has memory";
    free(given);
    free(placement);
    return broken;
}

/* Some line of the job's partitions holds a raised node, and nothing of the user's is lowered. */
static const char *check_raise(const struct rf_site *site, const struct rf_job_flags *job_flags,
                               const struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    uint64_t by_task = (uint64_t)plan->cpus_per_task * plan->layout.tasks_per_node;
    uint64_t by_gpu = (uint64_t)plan->cpus_per_gpu * plan->layout.grid.gpus_per_node;
    uint64_t cpus = by_task > by_gpu ? by_task : by_gpu;
    char encoded[RF_ENCODED_PLAN_SIZE];
    struct rf_text text = rf_text_in(encoded, sizeof(encoded));
    struct rf_plan decoded;
    bool fits = false;

    rf_plan_encode(plan, &text);
    PROMISE(!text.cut && rf_plan_decode(encoded, &decoded), "the plan's text can be read");
    if (!plan->cpus_before)
        return NULL;
    for (uint32_t i = 0; i < site->partition_count; i++)
        fits |= cpus <= site->partitions[i].cpus_per_node &&
                cpus <= (uint64_t)site->partitions[i].max_cpus_per_gpu *
                            plan->layout.grid.gpus_per_node;
    PROMISE(fits, "a raised node stays within the node and MaxCpusPerGpu");
    PROMISE(plan->cpus_per_task >= job_flags->cpus_per_task &&
                plan->cpus_per_gpu >= job_flags->cpus_per_gpu,
            "the user's CPUs are never lowered");
    PROMISE(!job_flags->overcommit && !job_flags->exclusive, "whole or overcommitted nodes stay");
    return NULL;
}

const char *broken_promise(const struct rf_site *site, const struct rf_request *request,
                           const struct rf_job_flags *job_flags, const struct rf_proposal *proposal)
{
    const char *broken = check_terms(&proposal->plan);

    if (!broken && proposal->plan.keeps_tasks)
        return check_raise(site, job_flags, proposal);
    if (!broken)
        broken = check_caps(site, job_flags, proposal);
    if (!broken)
        broken = check_wishes(request, job_flags, &proposal->plan);
    return broken ? broken : check_placement(proposal);
}

bool plan_on_site(const struct rf_site *site, const struct rf_request *request,
                  const struct rf_job_flags *job_flags, struct rf_proposal *proposal,
                  struct rf_message *error)
{
    struct rf_cluster *cluster = rf_cluster_of_site(site);
    bool planned = cluster ? rf_plan_job(site, cluster, request, job_flags, proposal, error)
                           : RF_FAIL(error, "out of memory");

    if (!cluster)
        proposal->failure = RF_PLAN_NO_MEMORY;
    rf_cluster_destroy(cluster);
    return planned;
}
