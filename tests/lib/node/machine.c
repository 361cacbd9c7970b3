#include "tests/lib/node/machine.h"

#include <stdlib.h>

hwloc_topology_t machine_create(struct machine_shape shape)
{
    uint32_t cores = shape.sockets * shape.cores_per_socket;
    char buffer[4096];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    hwloc_topology_t topology = NULL;

    /* Only I/O devices need hwloc's plugins, and they are slow to load. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    rf_text_add(&text, "package:%u numa:%u core:%u pu:%u(indexes=", shape.sockets,
                shape.numa_nodes / shape.sockets, cores / shape.numa_nodes, shape.threads_per_core);
    for (uint32_t i = 0; i < cores * shape.threads_per_core; i++)
        rf_text_add(&text, "%s%u", i ? "," : "",
                    i / shape.threads_per_core + i % shape.threads_per_core * cores);
    rf_text_add(&text, ")");
    EXPECT(!text.cut && hwloc_topology_init(&topology) == 0 &&
               hwloc_topology_set_synthetic(topology, buffer) == 0 &&
               hwloc_topology_load(topology) == 0,
           "hwloc cannot build %.100s", buffer);
    return topology;
}

hwloc_bitmap_t cpus_of(const char *list)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();

    EXPECT(cpus && hwloc_bitmap_list_sscanf(cpus, list) == 0, "cannot read %s", list);
    return cpus;
}

void expect_cpus(hwloc_const_bitmap_t cpus, const char *list)
{
    char text[1024];

    hwloc_bitmap_list_snprintf(text, sizeof(text), cpus);
    ck_assert_str_eq(text, list);
}
