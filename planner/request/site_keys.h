/* The keys of rankfit.conf, and the values that each takes. */
#pragma once

#include "planner/request/site.h"

/* The keys of one line, or the global ones. */
struct rf_site_settings {
    struct rf_partition values;
    uint32_t given; /* a bit per key */
};

extern const struct rf_partition rf_site_defaults;

bool rf_site_settings_set(struct rf_site_settings *settings, struct rf_span key,
                          struct rf_span value, bool *repeated, struct rf_message *error);
/* Copies the keys that `settings` was given. */
void rf_site_settings_apply(const struct rf_site_settings *settings, struct rf_partition *target);
