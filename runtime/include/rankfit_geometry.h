/* These functions divide a world's ranks among tensor, data and pipeline parallelism, and a global
 * batch among ranks and microsteps. They are inline, so that librankfit and the planner share them
 * without a library. All structs are the caller's, and no function keeps a pointer. */
#ifndef RANKFIT_GEOMETRY_H
#define RANKFIT_GEOMETRY_H

#include <stdbool.h>
#include <stdint.h>

/* A world's ranks: rank = tensor index + tensor x (data index + data x pipeline index). */
struct rankfit_mesh {
    uint32_t tensor;
    uint32_t data;
    uint32_t pipeline;
};

/* False, with `mesh` untouched, unless tensor x pipeline divides the world. */
static inline bool rankfit_mesh_init(struct rankfit_mesh *mesh, uint32_t world_size,
                                     uint32_t tensor, uint32_t pipeline)
{
    uint64_t replica = (uint64_t)tensor * pipeline;

    if (world_size == 0 || replica == 0 || world_size % replica != 0)
        return false;
    mesh->tensor = tensor;
    mesh->data = (uint32_t)(world_size / replica);
    mesh->pipeline = pipeline;
    return true;
}

static inline uint32_t rankfit_mesh_tensor_index(const struct rankfit_mesh *mesh, uint32_t rank)
{
    return rank % mesh->tensor;
}

static inline uint32_t rankfit_mesh_data_index(const struct rankfit_mesh *mesh, uint32_t rank)
{
    return rank / mesh->tensor % mesh->data;
}

static inline uint32_t rankfit_mesh_pipeline_index(const struct rankfit_mesh *mesh, uint32_t rank)
{
    return rank / mesh->tensor / mesh->data;
}

/* The first stage needs the inputs and the last the labels; a tensor group reads them once. */
static inline bool rankfit_mesh_loads(const struct rankfit_mesh *mesh, uint32_t rank)
{
    uint32_t stage = rankfit_mesh_pipeline_index(mesh, rank);

    return rankfit_mesh_tensor_index(mesh, rank) == 0 &&
           (stage == 0 || stage == mesh->pipeline - 1);
}

/* Microsteps per optimizer step, or 0 unless micro-batch x data-parallel size divides the batch. */
static inline uint32_t rankfit_accumulation_steps(uint32_t global_batch_size,
                                                  uint32_t micro_batch_size,
                                                  uint32_t data_parallel_size)
{
    uint64_t microstep = (uint64_t)micro_batch_size * data_parallel_size;

    if (microstep == 0 || global_batch_size % microstep != 0)
        return 0;
    return (uint32_t)(global_batch_size / microstep);
}

/* global_batch_size = batch_size_per_rank x data_parallel_size, and
 * batch_size_per_rank = micro_batch_size x accumulation_steps. A member that is 0 is not known. */
struct rankfit_geometry {
    uint32_t global_batch_size;
    uint32_t micro_batch_size;
    uint32_t accumulation_steps;
    uint32_t data_parallel_size;
    uint32_t batch_size_per_rank;
};

/* Derives what is not known. Where that leaves a choice, it takes one microstep and one rank.
 * False, with `geometry` untouched, if there is no batch size or the members contradict each other.
 */
static inline bool rankfit_geometry_solve(struct rankfit_geometry *geometry)
{
    uint64_t global = geometry->global_batch_size, micro = geometry->micro_batch_size;
    uint64_t steps = geometry->accumulation_steps, ranks = geometry->data_parallel_size;
    uint64_t per_rank = geometry->batch_size_per_rank;

    if (!per_rank && global && !(micro && steps))
        per_rank = global / (ranks ? ranks : 1);
    else if (!per_rank)
        per_rank = micro * (steps ? steps : 1);
    if (!per_rank || per_rank > UINT32_MAX)
        return false;
    if (!ranks)
        ranks = global ? global / per_rank : 1;
    if (!global)
        global = per_rank * ranks;
    if (!micro)
        micro = per_rank / (steps ? steps : 1);
    if (!steps)
        steps = per_rank / micro;
    if (global > UINT32_MAX || global != per_rank * ranks || per_rank != micro * steps)
        return false;
    geometry->global_batch_size = (uint32_t)global;
    geometry->micro_batch_size = (uint32_t)micro;
    geometry->accumulation_steps = (uint32_t)steps;
    geometry->data_parallel_size = (uint32_t)ranks;
    geometry->batch_size_per_rank = (uint32_t)per_rank;
    return true;
}

#endif
