#include "lib/records/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/base/read_file.h"
#include "lib/node/process.h"
#include "lib/node/report_settings.h"
#include "planner/ranks/monitor_settings.h"

enum {
    FOR_ADMINS_TOO = 0750,
    PRIVATE = 0700,
    CLOCKS_DIFFER_SECONDS = 300
};

/* In a container that maps its one user to root, root stands for that user of the node. */
static uid_t user_on_node(uid_t user)
{
    char text[128], *rest;
    unsigned long outside;

    if (user != 0 || !rf_read_start("/proc/self/uid_map", RF_ANY_FILE, text, sizeof(text)) ||
        strtoul(text, &rest, 10) != 0)
        return user;
    outside = strtoul(rest, &rest, 10);
    return strtoul(rest, &rest, 10) == 1 && strcmp(rest, "\n") == 0 ? (uid_t)outside : user;
}

const char *rf_user_name(uid_t user)
{
    static char number[16];
    const struct passwd *entry;

    user = user_on_node(user);
    entry = getpwuid(user);
    snprintf(number, sizeof(number), "%u", user);
    return entry ? entry->pw_name : number;
}

static const char *absolute(const char *path)
{
    return path && path[0] == '/' ? path : NULL;
}

char *rf_state_folder(bool heeds_xdg)
{
    const char *home = absolute(getenv("HOME"));
    const struct passwd *entry;

    if (heeds_xdg && absolute(getenv("XDG_STATE_HOME")))
        return rf_format("%s/rankfit", getenv("XDG_STATE_HOME"));
    entry = home ? NULL : getpwuid(user_on_node(geteuid()));
    if (entry)
        home = absolute(entry->pw_dir);
    return home ? rf_format("%s/.local/state/rankfit", home) : NULL;
}

char *rf_user_folder_in(const char *report_dir)
{
    return rf_format("%s/%s", report_dir, rf_user_name(geteuid()));
}

/* Not chmod afterwards, which would clear the setgid bit that hands the admins' group down. */
static bool make_folder(const char *path, mode_t mode)
{
    mode_t mask = umask(0);
    bool exists = mkdir(path, mode) == 0 || errno == EEXIST;

    umask(mask);
    return exists;
}

/* Anyone can make an entry in ReportDir, and so under another's name. */
static char *open_in_report_dir(void)
{
    struct rf_variables variables = {.inherited = environ};
    struct rf_partition site;
    struct stat status;
    char *path;

    site = rf_report_site(&variables);
    if (!site.report_dir[0] || stat(site.report_dir, &status) != 0)
        return NULL;
    path = rf_user_folder_in(site.report_dir);
    /* Without setgid the group would be the user's, which others may share. */
    if (make_folder(path, status.st_mode & S_ISGID ? FOR_ADMINS_TOO : PRIVATE) &&
        lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IRWXO | S_IWGRP)))
        return path;
    free(path);
    return NULL;
}

static char *open_state_folder(void)
{
    char *path = rf_state_folder(true);

    if (!path || access(path, F_OK) == 0)
        return path;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        make_folder(path, PRIVATE);
        *slash = '/';
    }
    make_folder(path, PRIVATE);
    return path;
}

static char *job_folder_name(uint32_t id)
{
    const char *cluster = getenv("SLURM_CLUSTER_NAME");
    char host[HOST_NAME_MAX + 1] = "", *name;

    gethostname(host, sizeof(host) - 1);
    name = id ? rf_format(RF_JOB_FOLDER_PREFIX "%.64s", id, cluster ? cluster : "")
              : rf_format("run-%.0f-%s-%d", rf_now(), host, (int)getpid());
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return name;
}

/* A script may change HOME after its own records have begun. Outside Slurm, a run inside `rankfit
 * measure` is a part of that. */
static char *inherited_folder(const char *name)
{
    const char *launch = absolute(getenv(RF_RECORDS_VARIABLE));
    char *folder = launch ? rf_format("%.*s", (int)(basename(launch) - 1 - launch), launch) : NULL;
    bool is_in_run = getenv(RF_MEASURED_VARIABLE) && !getenv("SLURM_JOB_ID");

    if (folder && (is_in_run || strcmp(basename(folder), name) == 0) && access(folder, W_OK) == 0)
        return folder;
    free(folder);
    return NULL;
}

/* Slurm uses ids again. The new name is the same for every task, so only one of them succeeds. */
static void set_namesake_aside(const char *parent, const char *path, double start)
{
    struct stat status;
    char *aside;

    if (rf_count_in_environment("SLURM_RESTART_COUNT") || stat(path, &status) != 0 ||
        (double)status.st_mtime > start - CLOCKS_DIFFER_SECONDS)
        return;
    aside = rf_format("%s/old-%lld-%s", parent, (long long)status.st_mtime, basename(path));
    rename(path, aside);
    free(aside);
}

static char *open_job_in(char *parent, const char *name, double start, struct rf_message *error)
{
    char *path = parent ? rf_format("%s/%s", parent, name) : NULL;

    if (path)
        set_namesake_aside(parent, path, start);
    if (path && !make_folder(path, FOR_ADMINS_TOO)) {
        rf_message_set(error, "cannot make a folder in %s: %s", parent, strerror(errno));
        free(path);
        path = NULL;
    }
    free(parent);
    return path;
}

char *rf_job_folder_open(double start, struct rf_message *error)
{
    char *name = job_folder_name(rf_count_in_environment("SLURM_JOB_ID"));
    char *path = inherited_folder(name);

    rf_message_set(error, "there is no HOME");
    if (!path)
        path = open_job_in(open_in_report_dir(), name, start, error);
    if (!path)
        path = open_job_in(open_state_folder(), name, start, error);
    free(name);
    return path;
}

char *rf_launch_folder_open(const char *job_folder, const char *name)
{
    char *path = job_folder ? rf_format("%s/%s", job_folder, name) : NULL;

    if (!path || make_folder(path, FOR_ADMINS_TOO))
        return path;
    free(path);
    return NULL;
}

bool rf_is_job_folder(const char *path)
{
    struct rf_span name = rf_span_of(basename(path));

    return rf_span_skip(&name, "job-") || rf_span_skip(&name, "run-");
}

/* Returns the cause of a failure, or 0. NFS reports a full disk only when the file is closed. */
static int write_a_byte(char *template)
{
    void (*before)(int) = signal(SIGXFSZ, SIG_IGN);
    int file = mkostemp(template, O_CLOEXEC);
    int error = file < 0 || write(file, "", 1) != 1 ? errno : 0;

    if (file >= 0 && close(file) != 0)
        error = errno;
    if (file >= 0)
        unlink(template);
    (void)signal(SIGXFSZ, before);
    return error;
}

bool rf_folder_is_full(const char *folder)
{
    struct rf_path path = rf_path_of("%s/.room-XXXXXX", folder);
    struct stat status;

    if (lstat(folder, &status) != 0 || status.st_uid != geteuid())
        return false;
    errno = write_a_byte(path.text);
    return errno == ENOSPC || errno == EDQUOT;
}
