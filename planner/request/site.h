/* The site is what rankfit.conf says: the admin's policy, for all partitions and for single ones.
 * This module makes one from UTF-8 text, in which a partition line overrides PartitionName=DEFAULT,
 * and that overrides the global keys. lib/node/site_file finds and reads the file. */
#pragma once

#include "planner/request/site_partition.h"

struct rf_site {
    struct rf_partition global; /* the keys that stand on no partition line */
    struct rf_message warning;  /* about the first repeated key; empty if there is none */
    uint32_t partition_count;
    struct rf_partition partitions[];
};

/* NULL if the text is broken; `file` names it in the error. */
struct rf_site *rf_site_create(struct rf_span text, const char *file, struct rf_message *error);
/* The partition's line for exactly that GPU type, or with NULL its first. NULL if there is none. */
const struct rf_partition *rf_site_line(const struct rf_site *site, const char *partition,
                                        const char *gpu_type);
bool rf_site_advises_somewhere(const struct rf_site *site);
/* Whether some line describes nodes. */
bool rf_site_has_shapes(const struct rf_site *site);
void rf_site_destroy(struct rf_site *site);
