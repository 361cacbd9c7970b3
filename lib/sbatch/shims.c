#include "lib/sbatch/shims.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/base/read_file.h"
#include "lib/records/folders.h"

#define FOLDER_PREFIX "/rankfit/shims/"

enum {
    NOT_FOUND = 127
};

static const char *const names[] = {"srun", "sbatch", "scontrol"};

/* FNV-1a */
static uint64_t hash_of(const char *text)
{
    uint64_t hash = UINT64_C(14695981039346656037);

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
    return hash;
}

char *rf_shims_make(const char *self, struct rf_message *error)
{
    char *state = rf_state_folder(true);
    char *folder =
        rf_format("%s/shims/%016llx", state ? state : "", (unsigned long long)hash_of(self));
    bool made = state && !strchr(state, ':')
                    ? rf_folder_make(folder, error)
                    : RF_FAIL(error, "there is no state folder that PATH can name");

    for (size_t i = 0; made && i < RF_COUNT_OF(names); i++)
        if (symlink(self, rf_path_of("%s/%s", folder, names[i]).text) != 0 && errno != EEXIST)
            made = RF_FAIL(error, "cannot make a link in %s: %s", folder, strerror(errno));
    free(state);
    if (made)
        return folder;
    free(folder);
    return NULL;
}

bool rf_is_shim(const char *name)
{
    for (size_t i = 0; i < RF_COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

void rf_shims_withdraw(struct rf_variables *variables)
{
    struct rf_span rest = rf_span_of(rf_variables_inherited(variables, "PATH")), folder;
    char *kept = NULL;
    bool has_shims = false;

    while (rf_span_next(&rest, ":", &folder)) {
        if (memmem(folder.at, folder.length, FOLDER_PREFIX, strlen(FOLDER_PREFIX)))
            has_shims = true;
        else
            kept = rf_join(kept, ":", rf_path_of("%.*s", (int)folder.length, folder.at).text);
    }
    if (has_shims)
        rf_variables_set(variables, "PATH", "%s", kept ? kept : "");
    free(kept);
}

/* A user may have put a link or a script of their own before sbatch, which would call us again. */
static bool leads_to_rankfit(const char *path)
{
    char text[PATH_MAX];

    return (realpath(path, text) && strcmp(basename(text), "rankfit") == 0) ||
           (rf_read_start(path, RF_REGULAR_FILE, text, sizeof(text)) &&
            strstr(text, "rankfit sbatch"));
}

struct rf_path rf_slurm_program(const char *name)
{
    struct rf_span rest = rf_span_of(getenv("PATH")), folder;

    while (rf_span_next(&rest, ":", &folder)) {
        struct rf_path path = rf_path_of("%.*s/%s", (int)folder.length, folder.at, name);

        if (folder.length && access(path.text, X_OK) == 0 && !leads_to_rankfit(path.text))
            return path;
    }
    return (struct rf_path){""};
}

int rf_slurm_exec(const char *name, char **argv, struct rf_message *error)
{
    argv[0] = (char *)name;
    execv(rf_slurm_program(name).text, argv);
    rf_message_set(error, "cannot start Slurm's %s: %s; is it on PATH?", name, strerror(errno));
    return NOT_FOUND;
}
