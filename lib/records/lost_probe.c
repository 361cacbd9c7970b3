/* Says why a launch of PyTorch has recorded no progress, where its monitor has seen the cause. */
#include <string.h>

#include "lib/base/arithmetic.h"
#include "lib/records/launch_reader.h"

#define WITHOUT_PROBE \
    "PyTorch ran without rankfit's probe, which measures duty and sets the loader's workers, as "

/* The keys are those of agent/monitor/lost_probe.h. */
static const char *const explanations[][2] = {
    {"path",
     WITHOUT_PROBE "the script or its container has replaced PYTHONPATH. Keep the old value, as in "
                   "PYTHONPATH=.:$PYTHONPATH, or begin the command with `rankfit measure --`."},
    {"hidden",
     "Another sitecustomize stands before rankfit's probe on PYTHONPATH, as after `module "
     "load`, and can hide it. For a duty and the loader's workers, begin the command with srun or "
     "with `rankfit measure --`."},
    {"flag", WITHOUT_PROBE "Python was started with -E, -I or -S. Leave that flag out."},
};

void rf_lost_probe_line_read(struct rf_launch_reading *launch, const struct rf_record_file *lines)
{
    for (size_t i = 0; i < RF_COUNT_OF(explanations); i++)
        if (rf_json_text_is(lines->line, "cause", explanations[i][0]))
            launch->lost_probe = explanations[i][1];
}

void rf_lost_probe_warn(const struct rf_launch_reading *launch)
{
    struct rf_strings *warnings = &launch->records->warnings;
    bool is_news = launch->lost_probe != NULL;

    for (size_t i = 0; is_news && i < launch->count; i++)
        is_news = isnan(launch->drafts[i].first_batch);
    for (size_t i = 0; is_news && i < warnings->count; i++)
        is_news = strcmp(warnings->items[i], launch->lost_probe) != 0;
    if (is_news) {
        rf_strings_add_copy(warnings, launch->lost_probe);
        launch->records->lost_probe = launch->lost_probe;
    }
}
