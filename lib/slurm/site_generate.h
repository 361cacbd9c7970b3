/* rankfit.conf from what scontrol says of a cluster. */
#pragma once

#include <stdio.h>

#define RF_NODES_DIFFER "# These nodes differ, and the next line describes the smallest."

struct rf_cluster_text {
    const char *config;     /* scontrol show config */
    const char *partitions; /* scontrol --oneliner show partition */
    const char *nodes;      /* scontrol --oneliner show node */
};

/* Returns how many partition lines it wrote. */
unsigned rf_config_generate(const struct rf_cluster_text *cluster, FILE *out);
