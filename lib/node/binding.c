#include "lib/node/binding.h"

#include <sched.h>
#include <stdlib.h>

#include "lib/base/arithmetic.h"
#include "planner/ranks/shares.h"

struct divider {
    hwloc_topology_t topology;
    struct rf_binding *binding;
    hwloc_obj_type_t unit;
    hwloc_bitmap_t unassigned;
    struct rf_share *shares; /* `given` counts down as the units are assigned */
    hwloc_obj_t *areas;      /* where each rank looks for units at the current distance */
};

struct rf_binding *rf_binding_create(uint32_t ranks)
{
    struct rf_binding *binding = calloc(1, sizeof(*binding) + ranks * sizeof(binding->ranks[0]));

    while (binding && binding->count < ranks) {
        struct rf_rank_binding *rank = &binding->ranks[binding->count++];

        rank->need = 1;
        rank->near_gpu = hwloc_bitmap_alloc();
        rank->cpus = hwloc_bitmap_alloc();
        if (!rank->near_gpu || !rank->cpus) {
            rf_binding_destroy(binding);
            return NULL;
        }
    }
    return binding;
}

void rf_binding_destroy(struct rf_binding *binding)
{
    for (uint32_t i = 0; binding && i < binding->count; i++) {
        hwloc_bitmap_free(binding->ranks[i].near_gpu);
        hwloc_bitmap_free(binding->ranks[i].cpus);
    }
    free(binding);
}

void rf_binding_set_need(struct rf_rank_binding *rank, const struct rf_training *training,
                         uint32_t world_size, uint32_t world_rank)
{
    bool loads = rf_training_loads(training, world_size, world_rank);

    rank->need = rf_training_need(training, loads);
    rank->has_workers = loads && training->workers > 0;
}

static hwloc_obj_t next_unit(const struct divider *divider, hwloc_obj_t area, hwloc_obj_t unit)
{
    do {
        unit = hwloc_get_next_obj_inside_cpuset_by_type(divider->topology, area->cpuset,
                                                        divider->unit, unit);
    } while (unit && !hwloc_bitmap_intersects(unit->cpuset, divider->unassigned));
    return unit;
}

static uint32_t count_units(const struct divider *divider, hwloc_obj_t area)
{
    uint32_t count = 0;

    for (hwloc_obj_t unit = NULL; (unit = next_unit(divider, area, unit));)
        count++;
    return count;
}

static hwloc_obj_t area_at(const struct divider *divider, const struct rf_rank_binding *rank,
                           int depth)
{
    hwloc_obj_t area = hwloc_get_obj_covering_cpuset(divider->topology, rank->near_gpu);

    if (!area)
        return hwloc_get_root_obj(divider->topology);
    while (area->depth > depth)
        area = area->parent;
    return area;
}

/* Ranks that look in the same area divide what is left there by what each still lacks. */
static void take_units(struct divider *divider, uint32_t index)
{
    struct rf_rank_binding *rank = &divider->binding->ranks[index];
    struct rf_share *share = &divider->shares[index];
    hwloc_obj_t area = divider->areas[index], unit = NULL;
    uint64_t lacking = 0;
    uint32_t quota;

    for (uint32_t i = index; i < divider->binding->count; i++)
        if (divider->areas[i] == area)
            lacking += divider->shares[i].given;
    quota = rf_divide_up((uint64_t)count_units(divider, area) * share->given, lacking);
    for (quota = rf_min(quota, share->given); quota > 0; quota--) {
        unit = next_unit(divider, area, unit);
        if (!unit)
            break;
        hwloc_bitmap_or(rank->cpus, rank->cpus, unit->cpuset);
        hwloc_bitmap_andnot(divider->unassigned, divider->unassigned, unit->cpuset);
        share->given--;
    }
}

/* Every rank takes what is near its GPU before any looks further: the socket, then the machine. */
static void assign_by_distance(struct divider *divider)
{
    struct rf_binding *binding = divider->binding;

    for (int depth = hwloc_topology_get_depth(divider->topology) - 1; depth >= 0; depth--) {
        for (uint32_t i = 0; i < binding->count; i++)
            divider->areas[i] = area_at(divider, &binding->ranks[i], depth);
        for (uint32_t i = 0; i < binding->count; i++)
            if (divider->areas[i]->depth == depth)
                take_units(divider, i);
    }
}

bool rf_binding_divide(struct rf_binding *binding, hwloc_topology_t topology,
                       hwloc_const_bitmap_t available)
{
    struct divider divider = {
        .topology = topology,
        .binding = binding,
        .unit = HWLOC_OBJ_PU,
        .unassigned = hwloc_bitmap_dup(available),
        .shares = calloc(binding->count, sizeof(struct rf_share)),
        .areas = calloc(binding->count, sizeof(hwloc_obj_t)),
    };
    hwloc_obj_t machine = hwloc_get_root_obj(topology);
    uint32_t threads, units;
    bool divided = false;

    if (!divider.unassigned || !divider.shares || !divider.areas)
        goto out;
    threads = count_units(&divider, machine);
    if (threads < binding->count)
        goto out;
    divider.unit = HWLOC_OBJ_CORE;
    units = count_units(&divider, machine);
    if (units < binding->count) {
        divider.unit = HWLOC_OBJ_PU;
        units = threads;
    }

    for (uint32_t i = 0; i < binding->count; i++) {
        divider.shares[i].need = rf_divide_up((uint64_t)binding->ranks[i].need * units, threads);
        divider.shares[i].has_workers = binding->ranks[i].has_workers;
        hwloc_bitmap_zero(binding->ranks[i].cpus);
        hwloc_bitmap_and(binding->ranks[i].near_gpu, binding->ranks[i].near_gpu, machine->cpuset);
    }
    rf_shares_divide(units, divider.shares, binding->count);
    assign_by_distance(&divider);
    /* A core's other thread may belong to another job. */
    for (uint32_t i = 0; i < binding->count; i++)
        hwloc_bitmap_and(binding->ranks[i].cpus, binding->ranks[i].cpus, available);
    divided = true;
out:
    free(divider.areas);
    free(divider.shares);
    hwloc_bitmap_free(divider.unassigned);
    return divided;
}

/* hwloc's own call needs a loaded topology, which costs more than starting the rank. */
bool rf_bind_to(hwloc_const_bitmap_t cpus)
{
    unsigned long mask[RF_CPU_MASK_WORDS];

    return hwloc_bitmap_to_ulongs(cpus, RF_CPU_MASK_WORDS, mask) == 0 &&
           sched_setaffinity(0, sizeof(mask), (cpu_set_t *)mask) == 0;
}

void rf_bind_rank(hwloc_const_bitmap_t share, struct rf_variables *variables)
{
    const char *job = rf_variables_inherited(variables, "SLURM_JOB_ID");
    char texts[2][RF_MAX_CPUS_PER_NODE / 4 + 3];
    unsigned long mask[RF_CPU_MASK_WORDS] = {0};
    hwloc_bitmap_t step = hwloc_bitmap_alloc();

    sched_getaffinity(0, sizeof(mask), (cpu_set_t *)mask);
    if (rf_bind_to(share) && step && hwloc_bitmap_from_ulongs(step, RF_CPU_MASK_WORDS, mask) == 0 &&
        !hwloc_bitmap_isincluded(step, share)) {
        hwloc_bitmap_taskset_snprintf(texts[0], sizeof(texts[0]), share);
        hwloc_bitmap_taskset_snprintf(texts[1], sizeof(texts[1]), step);
        rf_variables_set(variables, RF_CPUS_VARIABLE, "%s;%s;%.20s", texts[0], texts[1],
                         job ? job : "");
    }
    hwloc_bitmap_free(step);
}

hwloc_topology_t rf_topology_load(void)
{
    static const char plugins[] = "HWLOC_PLUGINS_PATH";
    bool hide_plugins = !getenv(plugins);
    hwloc_topology_t topology;
    int failed;

    /* They only find I/O devices, and loading them and their libraries is most of the time. */
    if (hide_plugins)
        setenv(plugins, "", 1);
    failed = hwloc_topology_init(&topology);
    if (hide_plugins)
        unsetenv(plugins);
    if (failed)
        return NULL;
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    /* This one would move the process over every CPU, other jobs' too. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(topology) != 0) {
        hwloc_topology_destroy(topology);
        return NULL;
    }
    return topology;
}
