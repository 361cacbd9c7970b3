/* Laying a run out on this machine, outside Slurm or within one task of a job.
 *
 * Each world gets its own of the visible GPUs, and each rank its share of this process's CPUs. The
 * ranks are started directly, or through mpiexec if they use MPI. */
#pragma once

#include "lib/launch/run.h"
#include "lib/node/binding.h"

struct rf_machine {
    hwloc_topology_t topology; /* NULL if hwloc cannot read it */
    hwloc_bitmap_t cpus;       /* that this process may use */
    uint32_t cpu_count;
    uint32_t gpu_count;
    const struct rf_strings *environment;
};

/* Finds the CPUs and the GPUs, which a variable of `environment` then lists if there are any. */
bool rf_machine_open(struct rf_machine *machine, struct rf_strings *environment,
                     struct rf_message *error);
/* Divides the CPUs among the binding's ranks, and returns it. If that cannot be done, the binding
 * is destroyed and the result is NULL. */
struct rf_binding *rf_machine_divide(const struct rf_machine *machine, struct rf_binding *binding);
void rf_machine_clear(struct rf_machine *machine);

/* Creates the run's worlds. */
bool rf_local_prepare(struct rf_run *run, struct rf_message *error);
