#include "lib/node/apptainer.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/node/apptainer_call.h"
#include "lib/node/probe_folder.h"
#include "planner/ranks/monitor_settings.h"
#include "planner/request/gpus.h"

/* agent/probe/apptainer.sh says what this script does there, and reads this variable. */
#define PROBE_SCRIPT "apptainer.sh"
#define PROBE_SCRIPT_TARGET "/.singularity.d/env/zz-rankfit.sh"
#define PROBE_VARIABLE "APPTAINERENV_RANKFIT_PROBE"

struct container {
    struct rf_variables *variables;
    bool by_command;
    bool expands; /* Unless it is told not to, Apptainer lets a shell expand what it is given. */
};

static const char *value_of(const struct container *container, const char *name)
{
    return rf_variables_inherited(container->variables, name);
}

/* What a task of Slurm's gets is listed among rankfit's exports, so that no later step or job
 * inherits it: a mount whose source is missing would stop Apptainer. */
static void put(const struct container *container, const char *name, const char *value)
{
    if (container->by_command)
        rf_variables_set(container->variables, name, "%s", value);
    else
        rf_variables_export(container->variables, name, value);
}

/* It is a line of CSV, whereas --bind would split a path at commas and colons. */
static void add_mount(struct rf_text *text, const char *source, const char *destination)
{
    const char *const fields[][2] = {{"source", source}, {"destination", destination}};

    rf_text_add(text, "type=bind");
    for (size_t i = 0; i < RF_COUNT_OF(fields); i++) {
        rf_text_add(text, ",\"%s=", fields[i][0]);
        for (const char *letter = fields[i][1]; *letter; letter++)
            rf_text_add(text, "%c%s", *letter, *letter == '"' ? "\"" : "");
        rf_text_add(text, "\"");
    }
}

void rf_apptainer_add_mount(struct rf_text *text, const char *path)
{
    add_mount(text, path, path);
}

/* A folder under /proc is reached through a descriptor, from within pyxis's container. */
static bool can_mount(const struct container *container, const char *path)
{
    return path && path[0] == '/' && !strpbrk(path, container->expands ? "\"\\$`\n" : "\n") &&
           strncmp(path, "/proc/", strlen("/proc/")) != 0 && access(path, R_OK) == 0;
}

/* Scripts and modules often replace APPTAINER_BIND, and seldom these two. An export is withdrawn as
 * a whole, so it cannot share a variable with the user's own mounts. */
static void mount_records_and_probe(const struct container *container)
{
    const char *own = value_of(container, "APPTAINER_MOUNT");
    const char *records = value_of(container, RF_RECORDS_VARIABLE);
    bool as_paths = own && !container->by_command;
    char buffer[6 * PATH_MAX], probe[PATH_MAX], script[PATH_MAX + sizeof(PROBE_SCRIPT)] = "";
    const char *const mounts[][2] = {
        {records, records}, {probe, probe}, {script, PROBE_SCRIPT_TARGET}};
    struct rf_text list = rf_text_in(buffer, sizeof(buffer));

    if (as_paths && value_of(container, "APPTAINER_BINDPATH"))
        return;
    if (rf_probe_folder_on(value_of(container, "PYTHONPATH"), probe))
        snprintf(script, sizeof(script), "%s/" PROBE_SCRIPT, probe);
    else
        probe[0] = '\0';
    rf_text_add(&list, "%s", own && !as_paths ? own : "");
    for (size_t i = 0; i < RF_COUNT_OF(mounts); i++) {
        if (!can_mount(container, mounts[i][0]) || (as_paths && strpbrk(mounts[i][0], ",:")))
            continue;
        if (list.length)
            rf_text_add(&list, "%c", as_paths ? ',' : '\n');
        if (as_paths)
            rf_text_add(&list, "%s:%s", mounts[i][0], mounts[i][1]);
        else
            add_mount(&list, mounts[i][0], mounts[i][1]);
    }
    if (list.length && !list.cut)
        put(container, as_paths ? "APPTAINER_BINDPATH" : "APPTAINER_MOUNT", buffer);
    if (can_mount(container, probe))
        put(container, PROBE_VARIABLE, probe);
}

/* The user's own APPTAINERENV_ variable wins, and so does --env. A value that would not stay text
 * is left to go the ordinary way. */
static void pass_in(const struct container *container, struct rf_span name)
{
    char prefixed[160];
    const char *value;

    snprintf(prefixed, sizeof(prefixed), "APPTAINERENV_%.*s", (int)name.length, name.at);
    value = value_of(container, strchr(prefixed, '_') + 1);
    if (value && !(container->expands && strpbrk(value, "$`\\")) && !value_of(container, prefixed))
        put(container, prefixed, value);
}

static void pass_in_all_of_rank(const struct container *container)
{
    static const char beginnings[] =
        "RANK WORLD_SIZE= LOCAL_ GROUP_ MASTER_ TORCHELASTIC_ SLURM_ PMIX_ PMI_ OMPI_ PET_ "
        "CUDA_DEVICE_ORDER= CUDA_VISIBLE_ ROCR_VISIBLE_ OMP_NUM_THREADS= PYTHONUNBUFFERED=";

    for (char *const *entry = container->variables->inherited; *entry; entry++)
        for (struct rf_span rest = rf_span_of(beginnings), start; rf_span_next(&rest, " ", &start);)
            if (strncmp(*entry, start.at, start.length) == 0)
                pass_in(container, (struct rf_span){*entry, strcspn(*entry, "=")});
}

static void pass_in_exports(const struct container *container, const char *exported)
{
    struct rf_span rest = rf_span_of(exported), item, name;
    bool lays_out_ranks = false;

    while (rf_span_next(&rest, ",", &item) && rf_span_next(&item, ":", &name)) {
        lays_out_ranks |= rf_span_is(name, "LOCAL_RANK") || rf_span_is(name, "PET_NPROC_PER_NODE");
        pass_in(container, name);
    }
    pass_in(container, rf_span_of(RF_RECORDS_VARIABLE));
    pass_in(container, rf_span_of(RF_CPUS_VARIABLE));
    if (!lays_out_ranks)
        return;
    /* Ranks need these, also where the values are Slurm's or the user's. */
    pass_in(container, rf_span_of("MASTER_ADDR"));
    pass_in(container, rf_span_of("MASTER_PORT"));
    for (const char *const *gpus = rf_visible_gpu_variables; *gpus; gpus++)
        pass_in(container, rf_span_of(*gpus));
}

void rf_apptainer_prepare(char *const *command, bool by_command, struct rf_variables *variables)
{
    const char *exported = rf_variables_inherited(variables, RF_EXPORTED_VARIABLE);
    const char *no_eval = rf_variables_inherited(variables, "APPTAINER_NO_EVAL");
    const struct container container = {variables, by_command,
                                        !rf_span_is(rf_span_of(no_eval), "1")};
    struct rf_apptainer_call call;

    /* With the probe's variable, `rankfit measure` is inside a task that was prepared before. */
    if ((!exported && !value_of(&container, RF_MEASURED_VARIABLE)) ||
        value_of(&container, PROBE_VARIABLE) ||
        !rf_span_copy(rf_span_of(exported), variables->exported, sizeof(variables->exported)))
        return;
    call = rf_apptainer_call_in(command, variables->inherited);
    if (!call.is_found)
        return;
    /* Without need, the copies would undo what a wrapper sets before it calls Apptainer. */
    if (by_command && (call.drops_variables || !container.expands))
        pass_in_all_of_rank(&container);
    else if (call.drops_variables)
        pass_in_exports(&container, exported);
    if (!call.refuses_mounts)
        mount_records_and_probe(&container);
    if (strlen(variables->exported) + 1 < sizeof(variables->exported))
        rf_variables_seal(variables);
    else
        variables->count = 0; /* What the list of exports cannot hold could not be withdrawn. */
}
