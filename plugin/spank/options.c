#include "plugin/spank/options.h"

#include <stdlib.h>
#include <string.h>

#include "lib/node/report_settings.h"
#include "plugin/protocol.h"
#include "plugin/spank/restart.h"

static char *values[RF_OPTION_COUNT];
static bool report_is_request;

static int take_option(int option, const char *value, int remote)
{
    struct rf_request scratch;
    struct rf_message error;

    if (remote) /* the plan is what counts there, and root reads nothing of the user's */
        return 0;
    rf_request_init(&scratch);
    if (!rf_request_set(&scratch, option, value, &error)) {
        slurm_error("rankfit: %s", error.text);
        return -1;
    }
    free(values[option]);
    values[option] = strdup(value);
    return values[option] || rf_refuse_for_memory() ? 0 : -1;
}

void rf_options_register(spank_t spank)
{
    for (int i = 0; i < RF_OPTION_COUNT; i++) {
        struct spank_option option = {
            .name = (char *)rf_options[i].name,
            .arginfo = (char *)rf_options[i].argument,
            .usage = (char *)rf_options[i].help,
            .has_arg = 1,
            .val = i,
            .cb = take_option,
        };

        spank_option_register(spank, &option);
    }
}

void rf_options_are_of_new_job(void)
{
    report_is_request = values[RF_OPTION_REPORT] && !rf_site_watches_jobs();
}

bool rf_options_given(void)
{
    for (int i = 0; i < RF_OPTION_COUNT; i++)
        if (values[i] && i != RF_OPTION_REPORT)
            return true;
    return report_is_request;
}

bool rf_options_keep_tasks(void)
{
    return !values[RF_OPTION_WORLD_SIZES] && !values[RF_OPTION_SEARCH];
}

const char *rf_options_value(enum rf_option_id option)
{
    return values[option];
}

const char *const *rf_options_values(void)
{
    return (const char *const *)values;
}

struct rf_request rf_options_request(void)
{
    struct rf_request request;
    struct rf_message unused; /* take_option has passed each value */

    rf_request_init(&request);
    rf_request_set_all(&request, rf_options_values(), &unused);
    return request;
}

void rf_options_unset_inherited(struct rf_variables *variables)
{
    for (char *const *entry = variables->inherited; *entry; entry++) {
        struct rf_span name = {*entry, strcspn(*entry, "=")}, rest = name;
        bool exported = rf_span_skip(&rest, "SLURM_SPANK_");
        char buffer[128];

        if ((rf_span_skip(&rest, RF_OPTION_VARIABLE_PREFIX) ||
             (exported && rf_span_skip(&rest, "RANKFIT_")) || rf_span_is(name, RF_PLAN_VARIABLE) ||
             rf_span_is(name, RF_LAUNCH_VARIABLE) || rf_span_is(name, RF_START_VARIABLE)) &&
            rf_span_copy(name, buffer, sizeof(buffer)))
            rf_variables_unset(variables, buffer);
    }
}
