/* The keys of rankfit.conf. One table gives each key its field in rf_partition and the values that
 * it takes, so a new key is a field there and a row here. */
#pragma once

#include "planner/request/site_partition.h"

/* The keys that one line gives, or those that stand on no partition line. */
struct rf_site_keys {
    struct rf_partition values;
    uint32_t given; /* a bit per key */
};

extern const struct rf_partition rf_site_defaults;

bool rf_site_keys_set(struct rf_site_keys *set, struct rf_span key, struct rf_span value,
                      bool *repeated, struct rf_message *error);
/* Copies the keys that `set` was given. */
void rf_site_keys_apply(const struct rf_site_keys *set, struct rf_partition *target);
