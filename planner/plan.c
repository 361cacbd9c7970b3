#include "planner/plan.h"

#include <string.h>

#include "planner/partitions.h"
#include "planner/sizing.h"

static bool set_default_world(struct rf_request *request, const struct rf_stated *stated,
                              struct rf_message *error)
{
    uint64_t gpus = rf_stated_gpu_total(stated);

    if (gpus == 0)
        return RF_FAIL(error, "the request names no GPUs; add --dp-world-sizes=N for a training "
                              "on N GPUs");
    if (gpus > RF_MAX_RANKS)
        return RF_FAIL(error, "the job asks for %llu GPUs, and a world has at most %d; use fewer",
                       (unsigned long long)gpus, RF_MAX_RANKS);
    request->world_count = 1;
    request->world_sizes[0] = (uint32_t)gpus;
    return true;
}

static void note_layout(const struct rf_stated *stated, struct rf_proposal *proposal)
{
    const struct rf_plan *plan = &proposal->plan;
    const struct rf_grid *grid = &plan->layout.grid;
    uint32_t ranks = rf_request_ranks(&plan->request), gpus = grid->nodes * grid->gpus_per_node;

    if (gpus > ranks)
        rf_message_set(rf_proposal_note(proposal), "%u of the job's %u GPUs will be idle",
                       gpus - ranks, gpus);
    /* sbatch turns --nodes with --threads-per-core into a task count, as if it had been typed. */
    if (rf_plan_is_for_launcher(plan) && ranks > grid->nodes && stated->threads_per_core &&
        !stated->tasks_per_node)
        rf_message_set(rf_proposal_note(proposal),
                       "the job has one task per node; for one per rank, add --ntasks-per-node=%u",
                       ranks / grid->nodes);
}

enum rf_fit rf_plan_place(const struct rf_plan *plan, struct rf_placement **placement)
{
    struct rf_grid grid = plan->layout.grid;

    /* A single world takes all of its job's nodes, even where it would fit on fewer. */
    if (plan->request.world_count == 1)
        grid.gpus_per_node = plan->request.world_sizes[0] / grid.nodes;
    return rf_placement_create(&plan->request, &grid, placement);
}

static bool plan_on(const struct rf_candidates *candidates, const struct rf_request *request,
                    const struct rf_stated *stated, struct rf_proposal *proposal,
                    struct rf_message *error)
{
    struct rf_plan *plan = &proposal->plan;
    struct rf_text names = rf_text_in(proposal->partitions, sizeof(proposal->partitions));
    struct rf_placement *placement = NULL;
    struct rf_partition partition;
    enum rf_fit fit;
    bool sized;

    rf_candidates_tightest(candidates, &partition);
    rf_candidates_write_names(candidates, &names);
    proposal->advise_only = partition.mode == RF_MODE_ADVISE;
    proposal->note_count = 0;
    plan->request = *request;
    plan->ports = partition.ports;
    if (!rf_stated_check(stated, error) ||
        (request->world_count == 0 && !set_default_world(&plan->request, stated, error)) ||
        !rf_request_check(&plan->request, error))
        return false;

    fit = rf_layout_find(&plan->request, stated, &partition, &plan->layout);
    if (fit == RF_FITS)
        fit = rf_plan_place(plan, &placement);
    if (fit == RF_FIT_OUT_OF_MEMORY)
        return RF_FAIL(error, "out of memory; try again");
    if (fit != RF_FITS) {
        rf_layout_explain(&plan->request, stated, &partition, error);
        return false;
    }
    for (uint32_t i = 0; i < plan->request.world_count; i++)
        proposal->world_nodes[i] = placement->worlds[i].node_count;
    sized = rf_size_cpus(&partition, stated, placement, proposal, error);
    rf_placement_destroy(placement);
    if (sized) {
        rf_size_memory(&partition, stated, proposal);
        note_layout(stated, proposal);
    }
    return sized;
}

/* When no one plan suits all the candidates: those that can hold the request, else the first. */
static bool plan_on_fewer(struct rf_candidates *candidates, const struct rf_request *request,
                          const struct rf_stated *stated, struct rf_proposal *proposal,
                          struct rf_message *error)
{
    struct rf_candidates one = {.count = 1};
    struct rf_message reason;
    uint32_t able = 0;

    for (uint32_t i = 0; i < candidates->count; i++) {
        one.lines[0] = candidates->lines[i];
        if (plan_on(&one, request, stated, proposal, &reason))
            candidates->lines[able++] = candidates->lines[i];
        else if (i == able)
            *error = reason;
    }
    candidates->count = able;
    if (able == 0)
        return false;
    candidates->left_out = *error;
    if (plan_on(candidates, request, stated, proposal, &reason))
        return true;
    candidates->count = 1;
    return plan_on(candidates, request, stated, proposal, error);
}

bool rf_plan_job(const struct rf_site *site, const struct rf_request *request,
                 const struct rf_stated *stated, struct rf_proposal *proposal,
                 struct rf_message *error)
{
    struct rf_candidates candidates;

    proposal->advise_only = site->global.mode == RF_MODE_ADVISE;
    if (!rf_candidates_find(site, stated, &candidates, error))
        return false;
    if (!plan_on(&candidates, request, stated, proposal, error)) {
        bool advise_only = proposal->advise_only;

        if (candidates.count == 1 ||
            !plan_on_fewer(&candidates, request, stated, proposal, error)) {
            proposal->advise_only = advise_only;
            return false;
        }
    }
    if (candidates.left_out.text[0] && stated->partitions &&
        strcmp(stated->partitions, proposal->partitions) != 0) {
        struct rf_span rest = rf_span_of(candidates.left_out.text), cause = rest;

        rf_span_next(&rest, ";", &cause);
        rf_message_set(rf_proposal_note(proposal), "the job can only run in partition %s: %.*s",
                       proposal->partitions, (int)cause.length, cause.at);
    }
    return true;
}
