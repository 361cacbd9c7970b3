#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

/* Has the rankfit command read --dp-search's file, as the user, and sends job_submit the numbers.
 * False after an error has been shown. */
bool rf_search_hand_over(spank_t spank);
