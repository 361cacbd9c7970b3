/* Synthetic machines, and CPU sets written as lists such as "0-3,8". */
#ifndef RANKFIT_TESTS_PLANNER_HOST_MACHINE_H
#define RANKFIT_TESTS_PLANNER_HOST_MACHINE_H

#include "lib/node/binding.h"
#include "tests/planner/support/suite.h"

struct machine_shape {
    uint32_t sockets;
    uint32_t cores_per_socket;
    uint32_t threads_per_core;
    uint32_t numa_nodes; /* over all sockets */
};

/* Numbered as Linux does on x86: every core's first thread, then every core's second. */
hwloc_topology_t machine_create(struct machine_shape shape);

/* The caller frees it. */
hwloc_bitmap_t cpus_of(const char *list);
void expect_cpus(hwloc_const_bitmap_t cpus, const char *list);

#endif
