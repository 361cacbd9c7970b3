#include "planner/request/training.h"

#include <rankfit_geometry.h>

#include "lib/base/arithmetic.h"

static bool mesh_of(const struct rf_training *training, uint32_t world_size,
                    struct rankfit_mesh *mesh)
{
    *mesh = (struct rankfit_mesh){1, 1, 1};
    return rankfit_mesh_init(mesh, world_size, training->tensor_parallel,
                             training->pipeline_parallel);
}

bool rf_training_suits(const struct rf_training *training, uint32_t world_size)
{
    struct rankfit_mesh mesh;

    return mesh_of(training, world_size, &mesh) &&
           (!training->global_batch ||
            rankfit_accumulation_steps(training->global_batch, rf_max(training->micro_batch, 1),
                                       mesh.data));
}

struct rf_batch rf_training_batch(const struct rf_training *training, uint32_t world_size)
{
    struct rf_batch batch = {training->global_batch, training->micro_batch, 1};
    struct rankfit_mesh mesh;

    mesh_of(training, world_size, &mesh);
    if (batch.global && batch.micro)
        batch.accumulation_steps =
            rankfit_accumulation_steps(training->global_batch, batch.micro, mesh.data);
    else if (batch.global)
        batch.micro = training->global_batch / mesh.data;
    else
        batch.global = (uint64_t)batch.micro * mesh.data;
    return batch;
}

bool rf_training_loads(const struct rf_training *training, uint32_t world_size, uint32_t rank)
{
    struct rankfit_mesh mesh;

    return mesh_of(training, world_size, &mesh) && rankfit_mesh_loads(&mesh, rank);
}

uint32_t rf_training_loaders_below(const struct rf_training *training, uint32_t world_size,
                                   uint32_t rank)
{
    uint32_t stage = world_size / training->pipeline_parallel;
    uint32_t last_stage = rf_max(world_size - stage, stage);

    return rf_divide_up(rf_min(rank, stage), training->tensor_parallel) +
           rf_divide_up(rank - rf_min(rank, last_stage), training->tensor_parallel);
}

uint32_t rf_training_need(const struct rf_training *training, bool loads)
{
    uint32_t need = training->rank_cpus + (loads ? training->workers * training->worker_cpus : 0);

    return need ? need : 1;
}
