#include "planner/ranks/probe_variables.h"

static struct rf_message mark_of(const struct rf_variables *variables)
{
    const char *job = rf_variables_inherited(variables, "SLURM_JOB_ID");
    const char *step = rf_variables_inherited(variables, "SLURM_STEP_ID");

    return rf_message_of("%.20s.%.20s", job ? job : "", step ? step : "");
}

void rf_variables_set_records(struct rf_variables *variables, const char *folder)
{
    rf_variables_set(variables, RF_RECORDS_VARIABLE, "%s", folder);
    rf_variables_set(variables, RF_MEASURED_VARIABLE, "%s", mark_of(variables).text);
}

bool rf_variables_are_of_measured_task(const struct rf_variables *variables)
{
    return rf_span_is(rf_span_of(rf_variables_inherited(variables, RF_MEASURED_VARIABLE)),
                      mark_of(variables).text);
}

bool rf_variables_are_of_measured_job(const struct rf_variables *variables)
{
    struct rf_span mark = rf_span_of(rf_variables_inherited(variables, RF_MEASURED_VARIABLE)), job;
    const char *own = rf_variables_inherited(variables, "SLURM_JOB_ID");

    return rf_span_next(&mark, ".", &job) && rf_span_is(job, own ? own : "");
}

void rf_variables_unset_records(struct rf_variables *variables)
{
    if (rf_variables_inherited(variables, RF_MEASURED_VARIABLE))
        rf_variables_unset(variables, RF_RECORDS_VARIABLE);
    rf_variables_unset(variables, RF_MEASURED_VARIABLE);
}

/* The user's own PYTHONPATH, as the parts that lie around the probe. */
struct own_path {
    int head_length;
    const char *head, *tail;
    bool has_probe;
};

static struct own_path own_path_in(const struct rf_variables *variables)
{
    const char *path = rf_variables_inherited(variables, "PYTHONPATH");
    struct rf_span rest = rf_span_of(path), entry;

    while (rf_span_next(&rest, ":", &entry)) {
        struct rf_span folders = entry, name = {0}, next;
        const char *end = entry.at + entry.length;

        while (rf_span_next(&folders, "/", &next))
            name = next.length ? next : name;
        /* After a slash, the colon is the user's. */
        if (rf_span_is(name, RF_PROBE_NAME))
            return (struct own_path){(int)(entry.at - path), path,
                                     end + (end[-1] != '/' && end[0] == ':'), true};
    }
    return (struct own_path){0, "", path ? path : "", false};
}

static void withdraw_probe(struct rf_variables *variables)
{
    struct own_path own = own_path_in(variables);

    if (own.has_probe && (own.head_length || own.tail[0]))
        rf_variables_set(variables, "PYTHONPATH", "%.*s%s", own.head_length, own.head, own.tail);
    else if (own.has_probe)
        rf_variables_unset(variables, "PYTHONPATH");
}

void rf_variables_place_probe(struct rf_variables *variables, const char *probe)
{
    struct own_path own = own_path_in(variables);

    if (!rf_variables_inherited(variables, RF_MEASURED_VARIABLE) &&
        !rf_variables_inherited(variables, RF_GUARD_VARIABLE) &&
        !rf_variables_inherited(variables, RF_LOADER_VARIABLE))
        withdraw_probe(variables);
    else if (own.head_length || own.tail[0])
        rf_variables_set(variables, "PYTHONPATH", "%s:%.*s%s", probe, own.head_length, own.head,
                         own.tail);
    else /* The slash tells the probe that it stands in the place of an empty path. */
        rf_variables_set(variables, "PYTHONPATH", "%s/", probe);
}

void rf_variables_leave_job(struct rf_variables *variables)
{
    rf_variables_unset_records(variables);
    withdraw_probe(variables);
}
