#include "lib/launch/pyxis.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/launch/recording.h"
#include "lib/node/environment.h"
#include "lib/node/monitor_client.h"
#include "lib/node/probe_folder.h"
#include "lib/node/process.h"
#include "lib/slurm/srun.h"

#define OWN_FOLDER "/.rankfit"
#define LOADER "ld.so"
#define OPTION "SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_container_"

struct mounts {
    char *list; /* as --container-mounts takes it */
    struct rf_message *error;
    bool failed;
};

static const char *inherited(const char *option, const char *variable)
{
    const char *value = getenv(option) ? getenv(option) : getenv(variable);

    return value && value[0] ? value : NULL;
}

void rf_pyxis_inherit(struct rf_pyxis *pyxis)
{
    /* This process is in a container itself, so its own paths are not the node's. */
    if (getenv("ENROOT_PID"))
        return;
    if (!pyxis->image)
        pyxis->image = inherited(OPTION "image", "PYXIS_CONTAINER_IMAGE");
    if (pyxis->image && !pyxis->mounts)
        pyxis->mounts = inherited(OPTION "mounts", "PYXIS_CONTAINER_MOUNTS");
    if (pyxis->image && !pyxis->workdir)
        pyxis->workdir = inherited(OPTION "workdir", "PYXIS_CONTAINER_WORKDIR");
}

bool rf_pyxis_is_there(struct rf_message *error)
{
    char *help = rf_srun_help(error);
    bool found = help && (strstr(help, "--container-image") ||
                          RF_FAIL(error, "this Slurm has no pyxis, which a container image needs; "
                                         "ask your admin for it, or use Apptainer"));

    free(help);
    return found;
}

/* pyxis splits its list at the first two, and has a shell read the paths between double quotes. */
bool rf_pyxis_can_mount(const char *path, struct rf_message *error)
{
    const char *found = strpbrk(path, ",:\"$`");

    return !found ||
           RF_FAIL(error, "pyxis cannot mount %.300s, as it has a '%c'; use a path without one",
                   path, *found);
}

/* Without a `name` among rankfit's files, it appears at its own path. */
static void add_mount(struct mounts *mounts, const char *path, const char *name)
{
    char *entry =
        name ? rf_format("%s:" OWN_FOLDER "/%s", path, name) : rf_format("%s:%s", path, path);

    mounts->failed |= !rf_pyxis_can_mount(path, mounts->error);
    mounts->list = rf_join(mounts->list, ",", entry);
    free(entry);
}

/* The GPU driver's library needs these parts of the C library, and the image's would not match. */
static void add_rest_of_libc(struct mounts *mounts, const char *libc)
{
    static const char *const names[] = {"libpthread.so.0", "libdl.so.2", "librt.so.1"};
    char path[PATH_MAX];

    for (size_t i = 0; i < RF_COUNT_OF(names); i++)
        if (rf_path_beside(libc, names[i], path) && access(path, R_OK) == 0)
            add_mount(mounts, path, names[i]);
}

static int add_library(struct dl_phdr_info *library, size_t size, void *mounts)
{
    const char *path = library->dlpi_name;

    (void)size;
    if (path[0] == '/')
        add_mount(mounts, path, library->dlpi_addr == getauxval(AT_BASE) ? LOADER : basename(path));
    if (strcmp(basename(path), "libc.so.6") == 0)
        add_rest_of_libc(mounts, path);
    return 0;
}

/* enroot's hook for PyTorch gives all steps of a job one address and port, so start-rank heeds
 * neither variable in a container. The user's own values reach it in the launch. */
static void keep_own_rendezvous(struct rf_world *world)
{
    struct rf_launch *launch = &world->launch;
    struct rf_span address = rf_span_of(rf_env_get(&world->environment, "MASTER_ADDR"));
    struct rf_span port = rf_span_of(rf_env_get(&world->environment, "MASTER_PORT"));

    if (launch->only_world && address.length)
        rf_span_copy(address, launch->address, sizeof(launch->address));
    if (launch->only_world)
        rf_span_to_count(port, UINT16_MAX, &launch->port);
}

bool rf_pyxis_contain(const struct rf_pyxis *pyxis, const char *folder, struct rf_run *run,
                      struct rf_message *error)
{
    struct mounts mounts = {.error = error};
    struct rf_message unmounted;
    char here[PATH_MAX], program[PATH_MAX], monitor[PATH_MAX], buffer[PATH_MAX];
    const char *probe;

    if (!pyxis->workdir && !getcwd(here, sizeof(here)))
        return RF_FAIL(error, "cannot find the current folder: %s", strerror(errno));
    /* A later mount covers an earlier one. */
    if (!pyxis->workdir && strcmp(here, "/") != 0)
        add_mount(&mounts, here, NULL);
    if (pyxis->mounts)
        mounts.list = rf_join(mounts.list, ",", pyxis->mounts);
    if (folder)
        add_mount(&mounts, folder, NULL);
    if (rf_recording_folder() && rf_pyxis_can_mount(rf_recording_folder(), &unmounted))
        add_mount(&mounts, rf_recording_folder(), NULL);
    else if (rf_recording_folder())
        run->notify(RF_NO_REPORT_NOTICE, unmounted.text);
    rf_process_program(program);
    add_mount(&mounts, program, "rankfit");
    if (rf_monitor_find(program, monitor))
        add_mount(&mounts, monitor, RF_MONITOR_NAME);
    probe = rf_probe_folder(program, buffer);
    if (access(probe, X_OK) == 0)
        add_mount(&mounts, probe, RF_PROBE_NAME);
    dl_iterate_phdr(add_library, &mounts);

    for (uint32_t i = 0; i < run->request.world_count; i++) {
        struct rf_strings *words = &run->worlds[i].prefix;

        rf_strings_add(words, rf_format("--container-image=%s", pyxis->image));
        rf_strings_add(words, rf_format("--container-mounts=%s", mounts.list));
        rf_strings_add(words,
                       rf_format("--container-workdir=%s", pyxis->workdir ? pyxis->workdir : here));
        RF_STRINGS_ADD(words, OWN_FOLDER "/" LOADER, "--library-path", OWN_FOLDER);
        run->worlds[i].program = OWN_FOLDER "/rankfit";
        keep_own_rendezvous(&run->worlds[i]);
    }
    free(mounts.list);
    return !mounts.failed;
}

bool rf_pyxis_is_around(void)
{
    char self[PATH_MAX];

    return rf_process_program(self) && strcmp(self, OWN_FOLDER "/" LOADER) == 0;
}

char *const rf_pyxis_monitor_command[] = {OWN_FOLDER "/" LOADER, "--library-path", OWN_FOLDER,
                                          OWN_FOLDER "/" RF_MONITOR_NAME, NULL};
