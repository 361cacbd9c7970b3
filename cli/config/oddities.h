/* What a partition line may say, though its admin can hardly have meant it. */
#ifndef RANKFIT_CLI_CONFIG_ODDITIES_H
#define RANKFIT_CLI_CONFIG_ODDITIES_H

#include "planner/site.h"

enum {
    RF_MOST_ODDITIES = 2
};

struct rf_oddity {
    const char *code;
    const char *fix;
    struct rf_message cause;
};

/* Returns their number. */
size_t rf_partition_oddities(const struct rf_partition *partition,
                             struct rf_oddity oddities[RF_MOST_ODDITIES]);

#endif
