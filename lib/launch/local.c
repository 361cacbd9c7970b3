#include "lib/launch/local.h"

#include <stdlib.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/node/environment.h"
#include "lib/node/nvml.h"
#include "lib/node/process.h"
#include "planner/request/gpus.h"

static bool find_gpus(struct rf_strings *environment, uint32_t *count, struct rf_message *error)
{
    struct rf_text ids = RF_TEXT(sizeof("99,") * RF_MAX_GPUS_PER_NODE);

    for (const char *const *name = rf_visible_gpu_variables; *name; name++) {
        if (rf_env_get(environment, *name)) {
            *count = rf_visible_gpu_count(rf_env_get(environment, *name));
            return true;
        }
    }
    if (!rf_nvml_count_gpus(count, error))
        return false;
    *count = rf_min(*count, RF_MAX_GPUS_PER_NODE);
    for (uint32_t i = 0; i < *count; i++)
        rf_text_add(&ids, "%s%u", i ? "," : "", i);
    if (*count) {
        rf_env_set(environment, "CUDA_VISIBLE_DEVICES", "%s", ids.data);
        rf_env_default(environment, "CUDA_DEVICE_ORDER", "PCI_BUS_ID"); /* as NVML counts them */
    }
    return true;
}

bool rf_machine_open(struct rf_machine *machine, struct rf_strings *environment,
                     struct rf_message *error)
{
    *machine = (struct rf_machine){.environment = environment};
    if (!find_gpus(environment, &machine->gpu_count, error))
        return false;
    machine->topology = rf_topology_load();
    machine->cpus = hwloc_bitmap_alloc();
    if (machine->topology && machine->cpus &&
        hwloc_get_cpubind(machine->topology, machine->cpus, HWLOC_CPUBIND_THREAD) == 0)
        machine->cpu_count = (uint32_t)hwloc_bitmap_weight(machine->cpus);
    return true;
}

struct rf_binding *rf_machine_divide(const struct rf_machine *machine, struct rf_binding *binding)
{
    if (binding && machine->cpu_count) {
        rf_nvml_locate_gpus(rf_env_get(machine->environment, "CUDA_VISIBLE_DEVICES"),
                            rf_env_get(machine->environment, "CUDA_DEVICE_ORDER"), binding);
        if (rf_binding_divide(binding, machine->topology, machine->cpus))
            return binding;
    }
    rf_binding_destroy(binding);
    return NULL;
}

void rf_machine_clear(struct rf_machine *machine)
{
    hwloc_bitmap_free(machine->cpus);
    if (machine->topology)
        hwloc_topology_destroy(machine->topology);
}

static bool fit_request(struct rf_run *run, const struct rf_machine *machine,
                        struct rf_message *error)
{
    struct rf_request *request = &run->request;
    uint32_t ranks;

    if (run->cpu_bind && !rf_span_is_any_case(rf_span_of(run->cpu_bind), "none"))
        return RF_FAIL(error, "--cpu-bind=%.60s needs Slurm; here use --cpu-bind=none, or taskset",
                       run->cpu_bind);
    if (request->world_count == 0)
        request->world_sizes[request->world_count++] = rf_max(machine->gpu_count, 1);
    ranks = rf_request_ranks(request);
    if (machine->gpu_count && ranks > machine->gpu_count)
        return RF_FAIL(error,
                       "the request has %u ranks, and this machine shows %u GPU%s; use smaller "
                       "--dp-world-sizes, or CUDA_VISIBLE_DEVICES= for CPU ranks",
                       ranks, machine->gpu_count, rf_plural(machine->gpu_count));
    for (uint32_t i = 0; i < request->world_count; i++)
        if (request->world_sizes[i] > RF_MAX_GPUS_PER_NODE || ranks > RF_MAX_WORLDS)
            return RF_FAIL(error,
                           "one machine takes worlds of up to %d ranks, and %d ranks in all; "
                           "use smaller --dp-world-sizes",
                           RF_MAX_GPUS_PER_NODE, RF_MAX_WORLDS);
    if (!machine->gpu_count)
        run->notify("no GPU is visible, so the ranks run on CPUs");
    return true;
}

/* Returns NULL if the ranks stay unbound. */
static struct rf_binding *divide_cpus(const struct rf_run *run, const struct rf_machine *machine)
{
    const struct rf_request *request = &run->request;
    struct rf_binding *binding = rf_binding_create(rf_request_ranks(request));
    uint32_t next = 0, need = 0;

    if (!binding)
        return NULL;
    for (uint32_t i = 0; i < request->world_count; i++) {
        for (uint32_t rank = 0; rank < request->world_sizes[i]; rank++, next++) {
            rf_binding_set_need(&binding->ranks[next], &request->training, request->world_sizes[i],
                                rank);
            need += binding->ranks[next].need;
        }
    }
    if (machine->cpu_count && need > machine->cpu_count)
        run->notify("the ranks and their workers need %u CPUs, and share the %u here", need,
                    machine->cpu_count);
    if (!run->cpu_bind)
        return rf_machine_divide(machine, binding);
    rf_binding_destroy(binding);
    return NULL;
}

/* Returns the lists in the form that start-rank reads, or NULL without a binding. */
static char *list_cpus(const struct rf_binding *binding, uint32_t first, uint32_t count)
{
    char *lists = NULL;

    for (uint32_t i = first; binding && i < first + count; i++) {
        char *list = NULL;

        if (hwloc_bitmap_list_asprintf(&list, binding->ranks[i].cpus) < 0)
            rf_out_of_memory();
        lists = rf_join(lists, "/", list);
        free(list);
    }
    return lists;
}

static void give_gpus(struct rf_world *world, uint32_t first)
{
    for (const char *const *name = rf_visible_gpu_variables; *name; name++) {
        struct rf_span ids = rf_visible_gpu_range(rf_env_get(&world->environment, *name), first,
                                                  world->launch.world_size);

        if (ids.length)
            rf_env_set(&world->environment, *name, "%.*s", (int)ids.length, ids.at);
    }
}

/* Variables set mpiexec up, as flags differ between MPIs. The user's own values stand. */
static void use_mpiexec(struct rf_world *world)
{
    static const char *const settings[][2] = {
        {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
        {"OMPI_MCA_hwloc_base_binding_policy", "none"},
        {"OMPI_MCA_ras", "^slurm"},
        {"OMPI_MCA_plm", "isolated"},
        {"PRTE_MCA_ras", "^slurm"},
        {"PRTE_MCA_plm", "ssh"}, /* which starts nothing for this machine alone */
        {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
        {"PRTE_MCA_hwloc_default_binding_policy", "none"},
        {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
        {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
    };

    for (size_t i = 0; i < RF_COUNT_OF(settings); i++)
        rf_env_default(&world->environment, settings[i][0], settings[i][1]);
    world->starter = RF_START_BY_MPIEXEC;
    RF_STRINGS_ADD(&world->prefix, "mpiexec", "-n");
    rf_strings_add(&world->prefix, rf_format("%u", world->launch.world_size));
}

static void lay_out(struct rf_run *run, const struct rf_machine *machine)
{
    struct rf_binding *binding = divide_cpus(run, machine);

    for (uint32_t i = 0, first = 0; i < run->request.world_count; i++) {
        struct rf_world *world = &run->worlds[i];

        world->cpus = list_cpus(binding, first, world->launch.world_size);
        give_gpus(world, first);
        first += world->launch.world_size;
        if (rf_process_wants_mpi())
            use_mpiexec(world);
        if (!world->launch.only_world) /* Python holds back what it writes to a pipe. */
            rf_env_default(&world->environment, "PYTHONUNBUFFERED", "1");
    }
    rf_binding_destroy(binding);
}

/* A run with fewer ranks than GPUs leaves the other GPUs their share. */
static uint32_t cpus_per_rank(const struct rf_run *run, const struct rf_machine *machine)
{
    return machine->cpu_count / rf_max(machine->gpu_count, rf_request_ranks(&run->request));
}

bool rf_local_prepare(struct rf_run *run, struct rf_message *error)
{
    struct rf_machine machine;
    bool sound;

    run->is_machine_at_fault = !rf_machine_open(&machine, &run->environment, error);
    sound = !run->is_machine_at_fault && fit_request(run, &machine, error) &&
            rf_run_create_worlds(run, cpus_per_rank(run, &machine), 0, error);
    if (sound)
        lay_out(run, &machine);
    rf_machine_clear(&machine);
    return sound;
}
