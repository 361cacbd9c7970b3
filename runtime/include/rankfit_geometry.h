/* Batch and mesh arithmetic, shared by librankfit and the planner. It needs no library. */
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

#endif
