#include "plugin/spank/apptainer.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/node/apptainer_call.h"
#include "planner/ranks/monitor_settings.h"
#include "planner/ranks/variables.h"
#include "planner/request/gpus.h"
#include "plugin/spank/neighbours.h"

/* Apptainer reads a mount as CSV, and lets a shell expand a variable's value. */
static bool is_plain(const char *value)
{
    return value && !value[strcspn(value, "\"\\$`\n")];
}

/* A folder under /proc is reached through a descriptor, from within pyxis's container. */
static bool can_mount(const char *folder)
{
    return is_plain(folder) && strncmp(folder, "/proc/", strlen("/proc/")) != 0 &&
           access(folder, X_OK) == 0;
}

/* Scripts and modules often replace APPTAINER_BIND, and seldom these two. */
static void mount_folders(const char *const *folders, size_t count, struct rf_variables *variables)
{
    bool has_own = rf_variables_inherited(variables, "APPTAINER_MOUNT");
    const char *name = has_own ? "APPTAINER_BINDPATH" : "APPTAINER_MOUNT";
    char buffer[sizeof(variables->exported)];
    struct rf_text list = rf_text_in(buffer, sizeof(buffer));

    for (size_t i = 0; i < count; i++) {
        if (can_mount(folders[i]) && !has_own)
            rf_text_add(&list, "%stype=bind,\"source=%s\",\"destination=%s\"",
                        list.length ? "\n" : "", folders[i], folders[i]);
        else if (can_mount(folders[i]) && !strpbrk(folders[i], ",:"))
            rf_text_add(&list, "%s%s", list.length ? "," : "", folders[i]);
    }
    if (list.length && !list.cut && !rf_variables_inherited(variables, name))
        rf_variables_export(variables, name, buffer);
}

/* PYTHONPATH is not passed in under --cleanenv, as it would replace the image's. */
static void mount_records_and_probe(struct rf_apptainer_call call, struct rf_variables *variables)
{
    const char *folders[] = {rf_variables_inherited(variables, RF_RECORDS_VARIABLE), NULL};
    char parent[PATH_MAX], probe[PATH_MAX + sizeof(RF_PROBE_NAME)];

    if (!call.drops_variables &&
        rf_probe_parent(rf_variables_inherited(variables, "PYTHONPATH"), parent)) {
        snprintf(probe, sizeof(probe), "%s/" RF_PROBE_NAME, parent);
        folders[1] = probe;
    }
    mount_folders(folders, RF_COUNT_OF(folders), variables);
}

/* The user's own APPTAINERENV_ variable wins, and so does --env. */
static void pass_in(struct rf_span name, struct rf_variables *variables)
{
    char prefixed[80];
    const char *value;

    snprintf(prefixed, sizeof(prefixed), "APPTAINERENV_%.*s", (int)name.length, name.at);
    value = rf_variables_inherited(variables, strchr(prefixed, '_') + 1);
    if (is_plain(value) && !rf_variables_inherited(variables, prefixed))
        rf_variables_export(variables, prefixed, value);
}

static void pass_variables_in(const char *exported, struct rf_variables *variables)
{
    struct rf_span rest = rf_span_of(exported), item, name;
    bool lays_out_ranks = false;

    while (rf_span_next(&rest, ",", &item) && rf_span_next(&item, ":", &name)) {
        lays_out_ranks |= rf_span_is(name, "LOCAL_RANK") || rf_span_is(name, "PET_NPROC_PER_NODE");
        pass_in(name, variables);
    }
    pass_in(rf_span_of(RF_RECORDS_VARIABLE), variables);
    if (!lays_out_ranks)
        return;
    /* Ranks need these, also where the values are Slurm's or the user's. */
    pass_in(rf_span_of("MASTER_ADDR"), variables);
    pass_in(rf_span_of("MASTER_PORT"), variables);
    for (const char *const *gpus = rf_visible_gpu_variables; *gpus; gpus++)
        pass_in(rf_span_of(*gpus), variables);
}

/* All of it joins the list of rankfit's exports, so that no later step or job inherits it: a mount
 * whose source is missing would stop Apptainer. */
void rf_apptainer_prepare(spank_t spank)
{
    char **environment = NULL, **words = NULL;
    struct rf_variables variables;
    struct rf_apptainer_call call;
    const char *exported;
    int count = 0;

    spank_get_item(spank, S_JOB_ENV, &environment);
    spank_get_item(spank, S_JOB_ARGV, &count, &words);
    rf_variables_init(&variables, environment);
    exported = rf_variables_inherited(&variables, RF_EXPORTED_VARIABLE);
    if (!exported || !words ||
        !rf_span_copy(rf_span_of(exported), variables.exported, sizeof(variables.exported)))
        return;
    variables.exported_length = strlen(exported);
    call = rf_apptainer_call_in(words, environment);
    if (!call.is_found)
        return;
    if (call.drops_variables)
        pass_variables_in(exported, &variables);
    if (!call.is_writable)
        mount_records_and_probe(call, &variables);
    if (variables.exported_length + 1 >= sizeof(variables.exported))
        return; /* the list is cut short */
    rf_variables_seal(&variables);
    for (size_t i = 0; i < variables.count; i++)
        spank_setenv(spank, variables.changes[i].name, variables.changes[i].value, 1);
}
