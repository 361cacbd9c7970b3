#include "planner/sizing/plan_job.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/request/partitions.h"
#include "planner/sizing/raising.h"
#include "planner/sizing/sizing.h"

enum {
    EVENING_TRIES = 3
};

struct planner {
    const struct rf_request *request;
    struct rf_job_flags job_flags; /* with what the partition implies */
    bool asked_exclusive;
    struct rf_proposal *proposal;
    uint32_t effort; /* for all of the job's partitions together */
};

/* Checks a request for worlds. A search whose file names no GPUs gets those of the job's flags. */
static bool settle_worlds(struct rf_request *request, const struct rf_job_flags *job_flags,
                          struct rf_message *error)
{
    uint64_t gpus = rf_job_flags_gpu_total(job_flags);

    if (!rf_job_flags_check(job_flags, error))
        return false;
    if (request->world_count)
        return true;
    return gpus ? rf_request_spread_search(request, gpus, error)
                : RF_FAIL(error, "the search names no GPUs; set resources.gpus in its file");
}

/* Memory is Slurm's business, but it can grow with the CPUs, so the plan shows it. */
static void note_memory(const struct rf_partition *partition, const struct rf_job_flags *job_flags,
                        struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    uint32_t per_gpu = rf_max(plan->cpus_per_gpu, plan->keeps_tasks ? job_flags->cpus_per_gpu : 0);
    uint32_t cpus = rf_max(rf_plan_task_cpus(plan), per_gpu * plan->layout.grid.gpus_per_node);
    uint32_t per_cpu = job_flags->memory_per_cpu;
    uint64_t memory;

    if (job_flags->all_memory) {
        memory = partition->memory_per_node;
    } else if (job_flags->memory_per_node) {
        memory = job_flags->memory_per_node;
    } else if (job_flags->memory_per_gpu) {
        memory = (uint64_t)job_flags->memory_per_gpu * plan->layout.grid.gpus_per_node;
    } else {
        per_cpu = per_cpu ? per_cpu : partition->default_memory_per_cpu;
        memory = (uint64_t)per_cpu * cpus;
    }
    proposal->memory_per_node = rf_saturate(memory);

    if (plan->keeps_tasks) /* its CPUs have been raised no further than the memory allows */
        return;
    if (per_cpu && partition->memory_per_node && memory > partition->memory_per_node)
        RF_NOTE(proposal,
                "%u CPUs at %u MiB each come to more than a node's %u MiB; "
                "give the memory with --mem",
                cpus, per_cpu, partition->memory_per_node);
    else if (partition->max_memory_per_cpu && per_cpu > partition->max_memory_per_cpu)
        RF_NOTE(proposal,
                "%u MiB per CPU is above MaxMemPerCpu=%u, so Slurm will add CPUs to the "
                "plan's; give the memory with --mem",
                per_cpu, partition->max_memory_per_cpu);
}

static void note_idle_gpus(struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    uint32_t ranks = rf_request_ranks(&plan->request), gpus = rf_plan_gpus(plan);

    if (gpus > ranks)
        RF_NOTE(proposal, "%u of the job's %u GPUs will be idle", gpus - ranks, gpus);
}

static uint32_t pieces_of(const struct rf_request *request, const struct rf_placed_world *placement)
{
    uint32_t pieces = 0;

    for (uint32_t i = 0; i < request->world_count; i++)
        pieces += placement[i].node_count;
    return pieces;
}

/* Each placement has a budget of its own, so that whoever repeats it gets the same. What it spends
 * comes out of `*effort` all the same. */
static enum rf_fit place_on(const struct rf_request *request, const struct rf_grid *grid,
                            uint32_t *effort, struct rf_placed_world **placement)
{
    uint32_t left = RF_MAX_EFFORT;
    enum rf_fit fit = rf_placement_search(request, grid, &left, placement);

    *effort -= rf_min(*effort, RF_MAX_EFFORT - left);
    return fit;
}

/* Placing packs the worlds tightly, which with spare GPUs would leave whole nodes idle while the
 * others run short of CPUs. So it is tried with fewer GPUs per node, if that splits no more. */
static enum rf_fit even_out(const struct rf_plan *plan, uint32_t *effort,
                            struct rf_placed_world **placement)
{
    const struct rf_request *request = &plan->request;
    struct rf_grid grid = plan->layout.grid;
    uint32_t least = rf_divide_up(rf_request_ranks(request), grid.nodes), end;

    for (uint32_t i = 0; i < request->world_count; i++)
        least = rf_max(least, (*placement)[i].ranks_per_node);
    end = rf_min(least + EVENING_TRIES, grid.gpus_per_node);
    for (grid.gpus_per_node = least; grid.gpus_per_node < end; grid.gpus_per_node++) {
        struct rf_placed_world *evener = NULL;
        enum rf_fit fit = place_on(request, &grid, effort, &evener);

        if (fit == RF_FIT_OUT_OF_MEMORY ||
            (evener && pieces_of(request, evener) <= pieces_of(request, *placement))) {
            free(*placement);
            *placement = evener;
            return fit;
        }
        free(evener);
    }
    return RF_FITS;
}

static enum rf_fit place_plan(const struct rf_plan *plan, uint32_t *effort,
                              struct rf_placed_world **placement)
{
    struct rf_grid grid = plan->layout.grid;
    enum rf_fit fit;

    /* A single world takes all of its job's nodes, even where it would fit on fewer. */
    if (plan->request.world_count == 1) {
        grid.gpus_per_node = plan->request.world_sizes[0] / grid.nodes;
        return place_on(&plan->request, &grid, effort, placement);
    }
    fit = place_on(&plan->request, &grid, effort, placement);
    return fit == RF_FITS ? even_out(plan, effort, placement) : fit;
}

enum rf_fit rf_plan_place(const struct rf_plan *plan, struct rf_placed_world **placement)
{
    uint32_t uncounted = 0;

    return place_plan(plan, &uncounted, placement);
}

static bool lay_out(struct planner *planner, const struct rf_partition *partition,
                    struct rf_placed_world **placement, struct rf_message *error)
{
    struct rf_plan *plan = &planner->proposal->plan;
    struct rf_failed_layout failed = {&plan->request, &planner->job_flags, partition,
                                      planner->request->world_count == 0, &planner->effort};
    enum rf_fit fit = rf_layout_find(&plan->request, &planner->job_flags, partition,
                                     &planner->effort, &plan->layout);
    struct rf_text cause = RF_TEXT(sizeof(error->text)), fix = RF_TEXT(sizeof(error->text));

    /* Only now, so that no batch is suggested for a world that cannot run. */
    if (fit == RF_FITS && !rf_request_check(&plan->request, error))
        return false;
    if (fit == RF_FITS)
        fit = place_plan(plan, &planner->effort, placement);
    if (fit == RF_FIT_OUT_OF_MEMORY)
        planner->proposal->failure = RF_PLAN_NO_MEMORY;
    if (fit == RF_FITS || fit == RF_FIT_OUT_OF_MEMORY)
        return fit == RF_FITS;
    rf_layout_explain(&failed, &cause, &fix);
    return rf_refuse(planner->proposal, error, rf_message_of("%s", cause.data),
                     rf_message_of("%s", fix.data));
}

static bool lay_out_and_size(struct planner *planner, const struct rf_partition *partition,
                             struct rf_message *error)
{
    struct rf_proposal *proposal = planner->proposal;
    struct rf_placed_world *placement = NULL;
    bool sized;

    if (!lay_out(planner, partition, &placement, error))
        return false;
    for (uint32_t i = 0; i < proposal->plan.request.world_count; i++)
        proposal->world_nodes[i] = placement[i].node_count;
    sized = rf_size_cpus(partition, &planner->job_flags, placement, proposal, error);
    free(placement);
    if (planner->job_flags.binds_gpus)
        RF_NOTE(proposal, "--gpu-bind is dropped: a rank sees its world's GPUs on its node, and "
                          "LOCAL_RANK indexes its own");
    return sized;
}

static bool plan_on(struct planner *planner, const struct rf_partitions *partitions,
                    struct rf_message *error)
{
    struct rf_proposal *proposal = planner->proposal;
    struct rf_text names = rf_text_in(proposal->partitions, sizeof(proposal->partitions));
    struct rf_partition partition;

    rf_partitions_tightest(partitions, &partition);
    rf_partitions_write_names(partitions, &names);
    planner->job_flags.exclusive = planner->asked_exclusive || partition.exclusive;
    proposal->note_count = 0;
    proposal->plan = (struct rf_plan){.request = *planner->request,
                                      .ports = partition.ports,
                                      .cpu_multiplier = 1,
                                      .keeps_tasks = rf_request_keeps_tasks(planner->request)};
    if (!proposal->plan.keeps_tasks &&
        !settle_worlds(&proposal->plan.request, &planner->job_flags, error))
        return false;
    if (partition.gpus_per_node == 0)
        return rf_refuse(proposal, error, rf_message_of("partition %s has no GPUs", partition.name),
                         rf_message_of("name another with --partition"));
    if (!(proposal->plan.keeps_tasks
              ? rf_raise_cpus(&partition, &planner->job_flags, proposal, error)
              : lay_out_and_size(planner, &partition, error)))
        return false;
    note_memory(&partition, &planner->job_flags, proposal);
    note_idle_gpus(proposal);
    return true;
}

/* When no one plan suits all the partitions, this keeps those that can hold the request; and if no
 * plan suits even those, the first of them. */
static bool plan_on_fewer(struct planner *planner, struct rf_partitions *partitions,
                          struct rf_message *error)
{
    struct rf_partitions one = {.count = 1};
    struct rf_message reason = {""};
    uint32_t able = 0;

    for (uint32_t i = 0; i < partitions->count; i++) {
        one.lines[0] = partitions->lines[i];
        if (plan_on(planner, &one, &reason)) {
            partitions->lines[able++] = partitions->lines[i];
        } else if (i == able) { /* The first that fails stands for them all. */
            *error = reason;
            partitions->left_out = planner->proposal->cause;
        }
    }
    if (able == 0)
        return false;
    partitions->count = able;
    if (plan_on(planner, partitions, &reason))
        return true;
    rf_message_set(&partitions->left_out, "no one plan suits all of %s",
                   planner->proposal->partitions);
    partitions->count = 1;
    return plan_on(planner, partitions, error);
}

bool rf_plan_job(const struct rf_site *site, const struct rf_request *request,
                 const struct rf_job_flags *job_flags, struct rf_proposal *proposal,
                 struct rf_message *error)
{
    struct planner planner = {request, *job_flags, job_flags->exclusive, proposal, RF_MAX_EFFORT};
    struct rf_partitions partitions;
    bool keeps_tasks = rf_request_keeps_tasks(request);
    bool found = (keeps_tasks ? rf_partitions_find_possible
                              : rf_partitions_find)(site, job_flags, &partitions, error);

    proposal->advise_only = partitions.advise_only;
    proposal->failure = keeps_tasks ? RF_PLAN_SKIPPED : RF_PLAN_REFUSED;
    proposal->cause.text[0] = '\0';
    /* Such a job keeps its partitions too, so it must suit them all. */
    if (keeps_tasks)
        return found && plan_on(&planner, &partitions, error);
    found = found && (plan_on(&planner, &partitions, error) ||
                      (partitions.count > 1 && plan_on_fewer(&planner, &partitions, error)));
    /* Even if a later try found a plan, as the job must not lose a partition for this. */
    if (proposal->failure == RF_PLAN_NO_MEMORY)
        return RF_FAIL(error, "out of memory; try again");
    if (!found)
        return false;
    proposal->advise_only = rf_partitions_advise(&partitions);
    if (partitions.left_out.text[0] && job_flags->partitions &&
        strcmp(job_flags->partitions, proposal->partitions) != 0)
        RF_NOTE(proposal, "the job can only run in partition %s: %s", proposal->partitions,
                partitions.left_out.text);
    return true;
}
