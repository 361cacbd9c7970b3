/* This decides which CPUs of this machine each rank gets: its share, in whole cores, as near to its
 * GPU as hwloc's topology allows. Ranks take what is near before any looks further away. */
#pragma once

#include <hwloc.h>
#include <limits.h>

#include "planner/ranks/variables.h"
#include "planner/request/request.h"

#define RF_CPU_MASK_WORDS (RF_MAX_CPUS_PER_NODE / (sizeof(unsigned long) * CHAR_BIT))

struct rf_rank_binding {
    uint32_t need; /* CPUs */
    bool has_workers;
    hwloc_bitmap_t near_gpu; /* empty if unknown */
    hwloc_bitmap_t cpus;     /* the result */
};

struct rf_binding {
    uint32_t count;
    struct rf_rank_binding ranks[];
};

/* NULL if out of memory. */
struct rf_binding *rf_binding_create(uint32_t ranks);
void rf_binding_destroy(struct rf_binding *binding);
void rf_binding_set_need(struct rf_rank_binding *rank, const struct rf_training *training,
                         uint32_t world_size, uint32_t world_rank);

/* Divides all of `available`. With fewer cores than ranks it gives threads; with fewer threads
 * too, it returns false. The result depends on the arguments alone, so ranks that each compute it
 * agree. */
bool rf_binding_divide(struct rf_binding *binding, hwloc_topology_t topology,
                       hwloc_const_bitmap_t available);

/* Binds the calling thread, and so the program that it executes. */
bool rf_bind_to(hwloc_const_bitmap_t cpus);
/* The same for a rank. The probe gives its workers the CPUs that it had until now. */
void rf_bind_rank(hwloc_const_bitmap_t share, struct rf_variables *variables);

/* This machine, CPUs outside the process's cgroup included; NULL on failure. */
hwloc_topology_t rf_topology_load(void);
