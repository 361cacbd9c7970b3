#include "lib/node/step_binding.h"

#include "lib/node/nvml.h"
#include "lib/node/step_cpus.h"

static void bind_to_share(hwloc_topology_t topology, const struct rf_launch *launch,
                          const struct rf_task *task, struct rf_variables *variables,
                          hwloc_const_bitmap_t step_cpus)
{
    struct rf_binding *binding = rf_binding_create(rf_launch_ranks_per_node(launch));

    if (!binding)
        return;
    for (uint32_t i = 0; i < binding->count; i++)
        rf_binding_set_need(&binding->ranks[i], &launch->training, launch->world_size,
                            task->ranks[i]);
    rf_nvml_locate_gpus(rf_variables_inherited(variables, "CUDA_VISIBLE_DEVICES"),
                        rf_variables_inherited(variables, "CUDA_DEVICE_ORDER"), binding);
    if (rf_binding_divide(binding, topology, step_cpus))
        rf_bind_rank(binding->ranks[task->local_rank].cpus, variables);
    rf_binding_destroy(binding);
}

void rf_bind_task(const struct rf_launch *launch, const struct rf_task *task,
                  const struct rf_step_facts *step, struct rf_variables *variables)
{
    hwloc_topology_t topology = rf_topology_load();
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();

    if (!topology || !cpus || hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD) != 0)
        goto out;
    rf_step_cpus_widen(topology, step, cpus);
    /* Also makes NVML, whose answer can depend on the mask, tell every rank the same. */
    rf_bind_to(cpus);
    if (!launch->for_launcher && rf_launch_ranks_per_node(launch) > 1)
        bind_to_share(topology, launch, task, variables, cpus);
out:
    hwloc_bitmap_free(cpus);
    if (topology)
        hwloc_topology_destroy(topology);
}
