#include "plugin/spank/search.h"

#include <string.h>

#include "plugin/protocol.h"
#include "plugin/spank/options.h"
#include "plugin/spank/rankfit_command.h"

bool rf_search_hand_over(spank_t spank)
{
    const char *file = rf_options_value(RF_OPTION_SEARCH);
    char *const words[] = {"rankfit", "search-numbers", (char *)file, NULL};
    char numbers[32];
    int error;

    if (!file)
        return true;
    error = rf_own_command_run(words, numbers, sizeof(numbers));
    if (error)
        slurm_error("rankfit: --dp-search needs the rankfit command (%s); put it on PATH",
                    strerror(error));
    if (!numbers[0])
        return false;
    numbers[strcspn(numbers, "\n")] = '\0';
    return spank_job_control_setenv(spank, RF_CONTROL_SEARCH, numbers, 1) == ESPANK_SUCCESS;
}
