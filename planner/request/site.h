/* The site is what rankfit.conf says: the shape of each partition, and the admin's limits. This
 * module makes one from UTF-8 text, in which a partition line overrides PartitionName=DEFAULT, and
 * that overrides the global keys. lib/node/site_file finds and reads the file. */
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
void rf_site_destroy(struct rf_site *site);
