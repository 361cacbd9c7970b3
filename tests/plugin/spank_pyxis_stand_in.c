/* A stand-in for NVIDIA's pyxis 0.24, which Debian does not package. It does what matters to a
 * plugin beside it, in the same hook: in task_init the task enters a user namespace and a mount
 * namespace whose root is the image, and the image's variables replace the job's.
 *
 * It differs in that an image is a folder, and each task has namespaces of its own. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The real name, as it is part of the variables in which Slurm carries the options. */
SPANK_PLUGIN(pyxis, 1)

enum {
    IMAGE,
    MOUNTS,
    WORKDIR,
    KEPT_VARIABLES,
    REMAP_ROOT,
    OPTION_COUNT
};

static char given[OPTION_COUNT][PATH_MAX];

static int take_option(int option, const char *value, int is_remote)
{
    (void)is_remote;
    snprintf(given[option], PATH_MAX, "%s", option == REMAP_ROOT ? "yes" : value);
    return 0;
}

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    static struct spank_option options[OPTION_COUNT] = {
        {"container-image", "FOLDER", "[stand-in] the task's root", 1, IMAGE, take_option},
        {"container-mounts", "FROM[:TO],...", "[stand-in] bind mounts", 1, MOUNTS, take_option},
        {"container-workdir", "FOLDER", "[stand-in] default /", 1, WORKDIR, take_option},
        {"container-env", "NAME,...", "[stand-in] keep the job's", 1, KEPT_VARIABLES, take_option},
        {"container-remap-root", NULL, "[stand-in] be root there", 0, REMAP_ROOT, take_option},
    };

    (void)count, (void)arguments;
    for (int i = 0; i < OPTION_COUNT; i++)
        spank_option_register(spank, &options[i]);
    return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char **arguments)
{
    static const char *const names[OPTION_COUNT] = {
        "PYXIS_CONTAINER_IMAGE", "PYXIS_CONTAINER_MOUNTS", "PYXIS_CONTAINER_WORKDIR",
        "PYXIS_CONTAINER_ENV", "PYXIS_CONTAINER_REMAP_ROOT"};

    (void)count, (void)arguments;
    for (int i = 0; spank_remote(spank) && i < OPTION_COUNT; i++)
        if (!given[i][0])
            spank_getenv(spank, names[i], given[i], PATH_MAX);
    return ESPANK_SUCCESS;
}

static bool write_file(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool written = file >= 0 && write(file, text, strlen(text)) >= 0;

    if (file >= 0)
        close(file);
    return written;
}

/* A process that was root a moment ago may not open its own maps until it is dumpable. */
static bool enter_namespaces(void)
{
    int was_dumpable = prctl(PR_GET_DUMPABLE) == 1;
    char users[32], groups[32];

    snprintf(users, sizeof(users), "%u %u 1", given[REMAP_ROOT][0] ? 0 : getuid(), getuid());
    snprintf(groups, sizeof(groups), "%u %u 1", given[REMAP_ROOT][0] ? 0 : getgid(), getgid());
    return prctl(PR_SET_DUMPABLE, 1) == 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           write_file("/proc/self/setgroups", "deny") && write_file("/proc/self/uid_map", users) &&
           write_file("/proc/self/gid_map", groups) && prctl(PR_SET_DUMPABLE, was_dumpable) == 0;
}

/* Makes what is missing of the target, which lies in the image. */
static bool bind_into_image(const char *source, const char *target)
{
    char path[2 * PATH_MAX];
    struct stat status;

    if (stat(source, &status) != 0)
        return false;
    snprintf(path, sizeof(path), "%s/%s", given[IMAGE], target);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
    if (S_ISDIR(status.st_mode))
        mkdir(path, 0755);
    else
        mknod(path, S_IFREG | 0644, 0);
    return mount(source, path, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool mount_as_enroot_does(void)
{
    char temporary[2 * PATH_MAX];

    snprintf(temporary, sizeof(temporary), "%s/tmp", given[IMAGE]);
    return mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) == 0 &&
           bind_into_image(given[IMAGE], "") && bind_into_image("/proc", "proc") &&
           bind_into_image("/sys", "sys") && bind_into_image("/dev", "dev") &&
           mount("tmpfs", temporary, "tmpfs", 0, NULL) == 0;
}

static bool mount_what_the_job_needs(spank_t spank)
{
    char *rest = given[MOUNTS][0] ? given[MOUNTS] : NULL, **words = NULL;
    uint32_t step = 0;
    int count = 0;

    while (rest) {
        char *fields = strsep(&rest, ","), *source = strsep(&fields, ":");

        if (!bind_into_image(source, fields ? strsep(&fields, ":") : source))
            return false;
    }
    spank_get_item(spank, S_JOB_STEPID, &step);
    spank_get_item(spank, S_JOB_ARGV, &count, &words);
    return step != SLURM_BATCH_SCRIPT || bind_into_image(words[0], words[0]);
}

static bool switch_root(void)
{
    return chdir(given[IMAGE]) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
           umount2(".", MNT_DETACH) == 0 && chdir(given[WORKDIR][0] ? given[WORKDIR] : "/") == 0;
}

static bool is_kept(const char *name)
{
    char list[PATH_MAX + 2], item[PATH_MAX + 2];

    snprintf(list, sizeof(list), ",%s,", given[KEPT_VARIABLES]);
    snprintf(item, sizeof(item), ",%s,", name);
    return strstr(list, item) != NULL;
}

static void set_from_image(spank_t spank, const char *name, const char *value)
{
    spank_setenv(spank, name, value, !is_kept(name));
}

static unsigned long number_in(spank_t spank, const char *name)
{
    char value[32] = "";

    spank_getenv(spank, name, value, sizeof(value));
    return strtoul(value, NULL, 10);
}

static const char *in_decimal(unsigned long number)
{
    static char text[32];

    snprintf(text, sizeof(text), "%lu", number);
    return text;
}

/* For an image of NVIDIA's PyTorch, pyxis sets the ranks and enroot's optional hook the rest. */
static void set_pytorch_variables(spank_t spank)
{
    spank_setenv(spank, "RANK", in_decimal(number_in(spank, "SLURM_PROCID")), 1);
    spank_setenv(spank, "LOCAL_RANK", in_decimal(number_in(spank, "SLURM_LOCALID")), 1);
    set_from_image(spank, "MASTER_PORT", in_decimal(61000 + number_in(spank, "SLURM_JOB_ID")));
    if (number_in(spank, "SLURM_NTASKS"))
        set_from_image(spank, "WORLD_SIZE", in_decimal(number_in(spank, "SLURM_NTASKS")));
    if (number_in(spank, "SLURM_STEP_NUM_TASKS") > number_in(spank, "SLURM_STEP_NUM_NODES"))
        set_from_image(spank, "OMP_NUM_THREADS", "1");
}

static void take_variables_of_image(spank_t spank)
{
    static const char *const locale[] = {"LANG", "LANGUAGE", "LC_ALL"};
    FILE *file = fopen("/etc/environment", "re");
    bool has_pytorch = false;
    char line[PATH_MAX];

    for (size_t i = 0; i < sizeof(locale) / sizeof(locale[0]); i++)
        if (!is_kept(locale[i]))
            spank_unsetenv(spank, locale[i]);
    if (given[REMAP_ROOT][0])
        set_from_image(spank, "HOME", "/root");
    while (file && fgets(line, sizeof(line), file)) {
        char *value = line, *name = strsep(&value, "=");

        if (value)
            set_from_image(spank, name, strsep(&value, "\n"));
        has_pytorch |= strcmp(name, "PYTORCH_VERSION") == 0;
    }
    if (file)
        fclose(file);
    if (has_pytorch)
        set_pytorch_variables(spank);
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    if (!given[IMAGE][0])
        return ESPANK_SUCCESS;
    if (!enter_namespaces() || !mount_as_enroot_does() || !mount_what_the_job_needs(spank) ||
        !switch_root()) {
        slurm_error("pyxis stand-in: cannot enter %s: %s", given[IMAGE], strerror(errno));
        return -1;
    }
    take_variables_of_image(spank);
    return ESPANK_SUCCESS;
}
