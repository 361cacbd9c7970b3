#include "lib/launch/apptainer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/string_list.h"
#include "lib/node/apptainer_call.h"
#include "planner/ranks/monitor_settings.h"

/* Not --bind, which splits a path at commas and colons. This is a line of CSV. */
char *rf_apptainer_mount(const char *path)
{
    char *quoted = rf_allocate(2 * strlen(path) + 1, 1), *end = quoted, *mount;

    for (; *path; path++) {
        *end++ = *path;
        if (*path == '"')
            *end++ = '"';
    }
    mount = rf_format("type=bind,\"source=%s\",\"destination=%s\"", quoted, quoted);
    free(quoted);
    return mount;
}

static bool belongs_to_rank(const char *entry)
{
    static const char *const beginnings[] = {"RANK",
                                             "WORLD_SIZE=",
                                             "LOCAL_",
                                             "GROUP_",
                                             "MASTER_",
                                             "TORCHELASTIC_",
                                             "SLURM_",
                                             "PMIX_",
                                             "PMI_",
                                             "OMPI_",
                                             "PET_",
                                             "CUDA_DEVICE_ORDER=",
                                             "CUDA_VISIBLE_",
                                             "ROCR_VISIBLE_",
                                             "OMP_NUM_THREADS=",
                                             "PYTHONUNBUFFERED="};

    for (size_t i = 0; i < RF_COUNT_OF(beginnings); i++)
        if (strncmp(entry, beginnings[i], strlen(beginnings[i])) == 0)
            return true;
    return false;
}

/* Apptainer passes these on even under --cleanenv. Unless it is told not to, a shell then expands
 * their values, so one that would not stay text is left to go the ordinary way. */
static void pass_variables(bool expands)
{
    struct rf_strings copies = {0};

    for (char **entry = environ; *entry; entry++)
        if (belongs_to_rank(*entry) && !(expands && strpbrk(*entry, "$`\\")))
            rf_strings_add(&copies, rf_format("APPTAINERENV_%s", *entry));
    for (size_t i = 0; i < copies.count; i++) {
        char *value = copies.items[i], *name = strsep(&value, "=");

        if (value)
            setenv(name, value, 0);
    }
    rf_strings_clear(&copies);
}

static void mount_records(void)
{
    const char *folder = getenv(RF_RECORDS_VARIABLE), *others = getenv("APPTAINER_MOUNT");
    char *mount, *all;

    if (!folder || access(folder, W_OK) != 0)
        return;
    mount = rf_apptainer_mount(folder);
    all = rf_format("%s%s%s", others ? others : "", others ? "\n" : "", mount);
    setenv("APPTAINER_MOUNT", all, 1);
    free(all);
    free(mount);
}

void rf_apptainer_prepare(char *const *command)
{
    struct rf_apptainer_call call = rf_apptainer_call_in(command, environ);
    bool expands = !rf_span_is(rf_span_of(getenv("APPTAINER_NO_EVAL")), "1");

    /* Without need, the copies would undo what a wrapper sets before it calls Apptainer. */
    if (call.is_found && (call.drops_variables || !expands))
        pass_variables(expands);
    if (call.is_found && !call.is_writable)
        mount_records();
}
