/* The `local` executor, which runs tries as processes on this machine. Each GPU comes with its
 * share of the CPUs. A try sees only its own GPUs, and is bound to their CPUs. */
#include <stdlib.h>

#include "lib/base/arithmetic.h"
#include "lib/launch/local.h"
#include "lib/launch/rank_gpu.h"
#include "lib/node/environment.h"
#include "lib/search/folder.h"
#include "lib/search/pool.h"
#include "lib/search/sharing.h"
#include "lib/search/workers.h"
#include "planner/ranks/encoding.h"
#include "planner/request/gpus.h"

static struct rf_strings environment; /* in which the visible GPUs are listed */
static bool has_gpus;
static struct rf_binding *shares; /* NULL if there are fewer CPUs than GPUs */

static uint64_t bits_on(uint32_t node, const char *gpus)
{
    const char *ids = NULL;
    uint64_t bits = 0;

    (void)node;
    for (const char *const *variable = rf_visible_gpu_variables; !ids && *variable; variable++)
        ids = rf_env_get(&environment, *variable);
    for (uint32_t gpu = 0; gpu < rf_pool.gpus_per_node; gpu++)
        bits |= (uint64_t)rf_gpu_is_among(rf_visible_gpu_range(ids, gpu, 1), gpus) << gpu;
    return bits;
}

/* Takes an aligned run if there is one, as such GPUs tend to share a link, and else the first
 * free ones. */
static bool pick(struct rf_slot *own)
{
    uint32_t count = own->attempt->world_size;
    uint64_t run = UINT64_MAX >> (64 - count), taken = bits_on(0, own->avoided);

    for (const struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++)
        taken |= slot->attempt ? slot->gpus[0] : 0;
    for (uint32_t first = 0; first + count <= rf_pool.gpus_per_node; first += count) {
        if (!(taken & run << first)) {
            own->gpus[0] = run << first;
            return true;
        }
    }
    for (uint32_t gpu = 0; count && gpu < rf_pool.gpus_per_node; gpu++) {
        own->gpus[0] |= ~taken & UINT64_C(1) << gpu;
        count -= !(taken >> gpu & 1);
    }
    return count == 0;
}

static void show_gpus(const char *variable, uint64_t gpus)
{
    struct rf_text own = RF_TEXT(RF_MAX_OPTION_LENGTH);

    for (uint32_t gpu = 0; has_gpus && gpu < rf_pool.gpus_per_node; gpu++) {
        struct rf_span id = rf_visible_gpu_range(rf_env_get(&environment, variable), gpu, 1);

        if (gpus >> gpu & 1 && id.length)
            rf_text_add(&own, "%s%.*s", own.length ? "," : "", (int)id.length, id.at);
    }
    if (own.length)
        rf_env_set(&environment, variable, "%s", own.data);
}

static struct rf_try_resources enter(const struct rf_slot *slot)
{
    hwloc_bitmap_t cpus = shares ? hwloc_bitmap_alloc() : NULL;

    for (const char *const *variable = rf_visible_gpu_variables; *variable; variable++)
        show_gpus(*variable, slot->gpus[0]);
    for (uint32_t i = 0; cpus && i < shares->count; i++)
        if (slot->gpus[0] >> i & 1)
            hwloc_bitmap_or(cpus, cpus, shares->ranks[i].cpus);
    if (cpus)
        rf_bind_to(cpus);
    hwloc_bitmap_free(cpus);
    rf_gpu_part_bind(rf_sharing_part(slot));
    return (struct rf_try_resources){.environment = environment.items};
}

static bool open_machine(struct rf_search *search, struct rf_message *error)
{
    uint32_t wanted = search->definition->gpus, places;
    struct rf_machine machine;
    struct rf_plan plan;

    environment = rf_env_copy(NULL);
    if (!rf_machine_open(&machine, &environment, error))
        return false;
    has_gpus = machine.gpu_count > 0;
    places = has_gpus ? rf_min(machine.gpu_count, wanted ? wanted : UINT32_MAX) : rf_max(wanted, 1);
    places = rf_min(places, RF_MAX_GPUS_PER_NODE);
    if (!has_gpus)
        rf_search_log(search, "no GPU is visible, so ranks on CPUs take their place");
    rf_search_take_workers_of_job(
        search, rf_plan_decode(getenv(RF_JOB_PLAN_VARIABLE), &plan) ? &plan : NULL);
    if (search->workers == RF_UNSET)
        search->workers =
            rf_min(machine.cpu_count / places / search->definition->per_gpu, RF_MAX_WORKERS);
    shares = rf_binding_create(places);
    for (uint32_t i = 0; shares && i < places; i++)
        shares->ranks[i].need = 1;
    shares = rf_machine_divide(&machine, shares);
    rf_machine_clear(&machine);
    rf_pool = (struct rf_pool){1, places, .enter = enter, .bits_on = bits_on, .pick = pick};
    return rf_pool_open(search, (struct rf_try_resources){.environment = environment.items}, error);
}

const struct rf_executor rf_local_executor = {
    .name = "local",
    .open = open_machine,
    .reserve = rf_pool_reserve,
    .start = rf_pool_start,
    .poll = rf_pool_poll,
    .stop = rf_pool_stop,
    .settle = rf_pool_settle,
};
