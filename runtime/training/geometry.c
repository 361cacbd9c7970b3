#include "geometry.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "error.h"
#include "launch.h"

rankfit_status read_data_rank(uint32_t *size, uint32_t *index)
{
    int tensor = 1, pipeline = 1;
    struct rankfit_mesh mesh;
    struct launch launch;
    rankfit_status status = launch_read(NULL, &launch, thread_failure());

    if (!status)
        status = read_number_variable("RANKFIT_TENSOR_PARALLEL", 1, MAX_WORLD_SIZE, &tensor,
                                      thread_failure());
    if (!status)
        status = read_number_variable("RANKFIT_PIPELINE_PARALLEL", 1, MAX_WORLD_SIZE, &pipeline,
                                      thread_failure());
    if (status)
        return status;
    if (!rankfit_mesh_init(&mesh, launch.size, tensor, pipeline))
        return set_error(RANKFIT_ERROR_SETUP,
                         "RANKFIT_TENSOR_PARALLEL %d x RANKFIT_PIPELINE_PARALLEL %d does not "
                         "divide the %d ranks; start the ranks with srun or rankfit run",
                         tensor, pipeline, launch.size);
    *size = mesh.data;
    *index = rankfit_mesh_data_index(&mesh, launch.rank);
    return RANKFIT_OK;
}

/* A geometry, and for messages the variables that its members came from. */
struct sourced {
    struct rankfit_geometry sizes;
    const char *global_source;
    const char *micro_source;
};

static rankfit_status take_from_job(struct sourced *geometry)
{
    struct rankfit_geometry *sizes = &geometry->sizes;
    bool fixes_per_rank =
        sizes->batch_size_per_rank || (sizes->micro_batch_size && sizes->accumulation_steps);
    int global = 0, micro = 0;
    rankfit_status status = RANKFIT_OK;
    uint32_t index;

    if (!sizes->data_parallel_size && !(fixes_per_rank && sizes->global_batch_size))
        status = read_data_rank(&sizes->data_parallel_size, &index);
    if (!status && !sizes->global_batch_size && !fixes_per_rank)
        status =
            read_number_variable("RANKFIT_GLOBAL_BATCH", 1, INT_MAX, &global, thread_failure());
    if (!status && !sizes->micro_batch_size && !sizes->accumulation_steps)
        status = read_number_variable("RANKFIT_MICRO_BATCH", 1, INT_MAX, &micro, thread_failure());
    if (global) {
        sizes->global_batch_size = global;
        geometry->global_source = " (from RANKFIT_GLOBAL_BATCH)";
    }
    if (micro) {
        sizes->micro_batch_size = micro;
        geometry->micro_source = " (from RANKFIT_MICRO_BATCH)";
    }
    return status;
}

static rankfit_status explain_per_rank(const struct sourced *geometry)
{
    const struct rankfit_geometry *sizes = &geometry->sizes;
    char factors[128];

    if (sizes->micro_batch_size && sizes->accumulation_steps)
        snprintf(factors, sizeof(factors), "micro-batch %u x %u accumulation steps",
                 sizes->micro_batch_size, sizes->accumulation_steps);
    else if (sizes->micro_batch_size)
        snprintf(factors, sizeof(factors), "a multiple of micro-batch %u%s",
                 sizes->micro_batch_size, geometry->micro_source);
    else
        snprintf(factors, sizeof(factors), "a multiple of %u accumulation steps",
                 sizes->accumulation_steps);
    return set_error(RANKFIT_ERROR_ARGUMENT,
                     "batch size per rank %u is not %s; change one of them, or leave it out",
                     sizes->batch_size_per_rank, factors);
}

static rankfit_status explain(const struct sourced *geometry)
{
    const struct rankfit_geometry *sizes = &geometry->sizes;
    uint64_t micro = sizes->micro_batch_size, steps = sizes->accumulation_steps;
    uint64_t ranks = sizes->data_parallel_size, global = sizes->global_batch_size;
    uint64_t per_rank = sizes->batch_size_per_rank,
             unit = (micro ? micro : 1) * (steps ? steps : 1);
    bool exact = per_rank || (micro && steps);
    char share[128] = "", nearest[64];

    if (!global && !micro && !per_rank)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "there is no batch size; give the global or the micro-batch size, or "
                         "submit the job with --dp-global-batch");
    if (per_rank && (per_rank % unit || (micro && steps && per_rank != unit)))
        return explain_per_rank(geometry);
    if (per_rank)
        unit = per_rank;
    if (!global || unit > UINT32_MAX)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "the global batch would be more than %u; use smaller sizes", UINT32_MAX);
    if (!ranks)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "global batch %" PRIu64 " is not a multiple of the %" PRIu64
                         " samples per rank; change one of them, or leave it out",
                         global, unit);

    if (exact)
        snprintf(share, sizeof(share), " x %" PRIu64 " samples", unit);
    else if (micro)
        snprintf(share, sizeof(share), " x micro-batch %" PRIu64 "%s", micro,
                 geometry->micro_source);
    else if (steps)
        snprintf(share, sizeof(share), " x %" PRIu64 " accumulation steps", steps);
    unit *= ranks;
    if (exact || global < unit)
        snprintf(nearest, sizeof(nearest), "%" PRIu64, unit);
    else
        snprintf(nearest, sizeof(nearest), "%" PRIu64 " or %" PRIu64, global - global % unit,
                 global - global % unit + unit);
    return set_error(RANKFIT_ERROR_ARGUMENT,
                     "global batch %" PRIu64 "%s %s %" PRIu64 " rank%s%s; use %s", global,
                     geometry->global_source, exact ? "is not" : "does not divide into", ranks,
                     ranks == 1 ? "" : "s", share, nearest);
}

rankfit_status rankfit_geometry_resolve(struct rankfit_geometry *geometry)
{
    struct sourced resolved;
    rankfit_status status;

    if (!geometry)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_geometry_resolve: `geometry` is NULL");
    resolved = (struct sourced){*geometry, "", ""};
    status = take_from_job(&resolved);
    if (status)
        return status;
    if (!rankfit_geometry_solve(&resolved.sizes))
        return explain(&resolved);
    *geometry = resolved.sizes;
    return RANKFIT_OK;
}
