/* Finds what a partition line of rankfit.conf may say, though its admin can hardly have meant it.
 * Both `rankfit doctor` and `rankfit config check` show these warnings. */
#pragma once

#include "planner/request/site.h"

enum {
    RF_MOST_CONFIG_WARNINGS = 2
};

struct rf_config_warning {
    const char *code;
    const char *fix;
    struct rf_message cause;
};

/* Returns their number. */
size_t rf_config_warnings(const struct rf_partition *partition,
                          struct rf_config_warning warnings[RF_MOST_CONFIG_WARNINGS]);
