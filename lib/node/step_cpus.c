#include "lib/node/step_cpus.h"

#include "lib/base/text.h"
#include "planner/request/bounds.h"

/* task/affinity gives each task a mask, and lists those of the whole node. */
static void add_other_tasks(const char *mask_list, hwloc_bitmap_t cpus, hwloc_bitmap_t mask,
                            hwloc_bitmap_t all)
{
    struct rf_span rest = rf_span_of(mask_list), item;
    char text[RF_MAX_CPUS_PER_NODE / 4 + 3];
    bool lists_own = false;

    hwloc_bitmap_zero(all);
    while (rf_span_next(&rest, ",", &item)) {
        if (!rf_span_copy(item, text, sizeof(text)) || !rf_span_skip(&item, "0x") ||
            hwloc_bitmap_taskset_sscanf(mask, text) != 0 || hwloc_bitmap_weight(mask) < 0)
            return;
        lists_own |= hwloc_bitmap_isequal(mask, cpus);
        hwloc_bitmap_or(all, all, mask);
    }
    if (lists_own)
        hwloc_bitmap_copy(cpus, all);
}

/* With autobind the masks can be a fraction of the step. Slurm numbers cores as hwloc does, unless
 * slurm.conf describes other hardware, and then the count or the overlap will not match. */
static void add_unbound_cores(hwloc_topology_t topology, const char *step_cores, uint32_t cpu_count,
                              hwloc_bitmap_t cpus, hwloc_bitmap_t cores, hwloc_bitmap_t all)
{
    int index = -1;

    hwloc_bitmap_zero(all);
    if (hwloc_bitmap_list_sscanf(cores, step_cores) != 0 || hwloc_bitmap_weight(cores) < 0)
        return;
    while ((index = hwloc_bitmap_next(cores, index)) >= 0) {
        hwloc_obj_t core = hwloc_get_obj_by_type(topology, HWLOC_OBJ_CORE, (unsigned)index);

        if (!core)
            return;
        hwloc_bitmap_or(all, all, core->cpuset);
    }
    if (hwloc_bitmap_weight(all) == (int)cpu_count && hwloc_bitmap_isincluded(cpus, all))
        hwloc_bitmap_copy(cpus, all);
}

void rf_step_cpus_widen(hwloc_topology_t topology, const struct rf_step_facts *step,
                        hwloc_bitmap_t cpus)
{
    hwloc_bitmap_t part = hwloc_bitmap_alloc(), all = hwloc_bitmap_alloc();
    uint32_t cpu_count;

    if (part && all) {
        add_other_tasks(step->task_masks, cpus, part, all);
        if (step->cores &&
            rf_span_to_count(rf_span_of(step->cpu_count), RF_MAX_CPUS_PER_NODE, &cpu_count))
            add_unbound_cores(topology, step->cores, cpu_count, cpus, part, all);
    }
    hwloc_bitmap_free(part);
    hwloc_bitmap_free(all);
}
