/* This finds rankfit's place in slurm.conf's JobSubmitPlugins. SPANK needs to know whether it is
 * there at all, and job_submit whether the site's own rules run before it. */
#pragma once

#include "planner/request/request.h"

/* How many plugins come before it, or RF_UNSET if `plugins`, which may be NULL, lacks it. */
static inline uint32_t rf_place_among_plugins(const char *plugins)
{
    struct rf_span rest = rf_span_of(plugins), name;

    for (uint32_t before = 0; rf_span_next(&rest, ",", &name); before += name.length > 0) {
        name = rf_span_trim(name);
        rf_span_skip(&name, "job_submit/");
        if (rf_span_is(name, "rankfit"))
            return before;
    }
    return RF_UNSET;
}
