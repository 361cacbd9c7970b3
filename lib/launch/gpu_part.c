#include "lib/launch/gpu_part.h"

#include <stdlib.h>

#include "lib/base/arithmetic.h"
#include "lib/launch/rank_gpu.h"
#include "lib/node/nvml.h"
#include "lib/node/process.h"

#define PART_VARIABLE "RANKFIT_WORLD_PART"

/* `gpus` has the id of a GPU for each share to lie near, or is NULL. */
static void bind_to_share(uint32_t index, uint32_t count, const char *gpus)
{
    hwloc_topology_t topology = count > 1 ? rf_topology_load() : NULL;
    struct rf_binding *shares = rf_binding_create(count);
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();

    for (uint32_t i = 0; shares && i < count; i++)
        shares->ranks[i].need = 1;
    if (shares && gpus)
        rf_nvml_locate_gpus(gpus, getenv("CUDA_DEVICE_ORDER"), shares);
    if (topology && shares && cpus && index < count &&
        hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD) == 0 &&
        rf_binding_divide(shares, topology, cpus))
        rf_bind_to(shares->ranks[index].cpus);
    hwloc_bitmap_free(cpus);
    rf_binding_destroy(shares);
    if (topology)
        hwloc_topology_destroy(topology);
}

void rf_gpu_part_bind(struct rf_gpu_part part)
{
    if (part.places > 1)
        bind_to_share(part.place, part.places, NULL);
}

void rf_gpu_part_hand_on(struct rf_gpu_part part, uint32_t gpus_per_node)
{
    setenv(PART_VARIABLE,
           rf_message_of("%u,%u,%u,%u", part.gpu, part.place, part.places, gpus_per_node).text, 1);
}

bool rf_gpu_part_take(void)
{
    struct rf_gpu_part part;
    uint32_t gpus, *numbers[] = {&part.gpu, &part.place, &part.places, &gpus}, cpus;
    struct rf_span rest = rf_span_of(getenv(PART_VARIABLE)), word;

    for (size_t i = 0; i < RF_COUNT_OF(numbers); i++)
        if (!rf_span_next(&rest, ",", &word) ||
            !rf_span_to_count(word, RF_MAX_GPUS_PER_NODE, numbers[i]))
            return false;
    unsetenv(PART_VARIABLE);
    bind_to_share(part.gpu, gpus, getenv("CUDA_VISIBLE_DEVICES"));
    rf_gpu_part_bind(part);
    rf_rank_keep_gpus(UINT64_C(1) << part.gpu % RF_MAX_GPUS_PER_NODE);
    /* Scripts size their loaders by it. */
    cpus = rf_count_in_environment("SLURM_CPUS_PER_TASK") / rf_max(gpus * part.places, 1);
    setenv("SLURM_CPUS_PER_TASK", rf_message_of("%u", rf_max(cpus, 1)).text, 1);
    unsetenv("SLURM_TRES_PER_TASK"); /* srun refuses one that contradicts the above. */
    return true;
}
