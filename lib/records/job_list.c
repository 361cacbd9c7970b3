#include "lib/records/job_list.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/node/site_file.h"
#include "lib/records/folders.h"
#include "lib/slurm/scontrol.h"

static bool has(const struct rf_strings *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i], path) == 0)
            return true;
    return false;
}

/* Takes over `path`, and leaves it out if it is NULL, empty or leads nowhere. */
static void add_once(struct rf_strings *paths, char *path)
{
    char real[PATH_MAX];

    if (path && realpath(path, real) && !has(paths, real))
        rf_strings_add_copy(paths, real);
    free(path);
}

/* Each partition can have a ReportDir of its own. */
static struct rf_strings report_dirs(void)
{
    struct rf_strings folders = {0};
    struct rf_site_file file;

    if (rf_site_file_load(NULL, &file))
        add_once(&folders, rf_format("%s", file.site->global.report_dir));
    for (uint32_t i = 0; file.site && i < file.site->partition_count; i++)
        add_once(&folders, rf_format("%s", file.site->partitions[i].report_dir));
    rf_site_file_clear(&file);
    return folders;
}

static int latest_first(const void *left, const void *right)
{
    const struct rf_listed_job *a = left, *b = right;

    return a->changed == b->changed ? strverscmp(b->folder, a->folder)
                                    : RF_COMPARE(b->changed, a->changed);
}

/* Links are left out, and so are the folders of all but `owner`, unless that is root. */
static void add_subfolders(struct rf_job_list *list, const char *parent, const char *prefix,
                           uid_t owner)
{
    struct rf_strings names = {0};
    struct stat status;

    list->unreadable += !rf_folder_list(parent, prefix, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *path = rf_format("%s/%s", parent, names.items[i]);

        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
            (owner == 0 || status.st_uid == owner))
            *RF_APPEND(list->jobs, list->count) = (struct rf_listed_job){
                path, (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9,
                status.st_uid, false};
        else
            free(path);
    }
    rf_strings_clear(&names);
}

struct rf_job_list rf_job_list_find(const char *prefix, bool of_all_users)
{
    struct rf_strings shared = report_dirs(), parents = {0};
    struct rf_job_list users = {0}, list = {0};
    struct stat status;
    size_t in_use;

    for (size_t i = 0; i < shared.count; i++) {
        char *own = rf_user_folder_in(shared.items[i]);

        /* Another user may have taken the name, and filled it. */
        if (lstat(own, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid())
            add_once(&parents, own);
        else
            free(own);
        if (of_all_users)
            add_subfolders(&users, shared.items[i], "", 0);
    }
    add_once(&parents, rf_state_folder(true));
    in_use = parents.count;
    add_once(&parents, rf_state_folder(false));
    list.unreadable = users.unreadable;
    for (size_t i = 0; i < parents.count; i++) {
        size_t first = list.count;

        add_subfolders(&list, parents.items[i], prefix, 0);
        for (size_t j = first; j < list.count; j++)
            list.jobs[j].is_outside_xdg = i >= in_use;
    }
    /* A user could swap their folder for a link to another's, whose jobs would then count twice. */
    for (size_t i = 0; i < users.count; i++)
        if (!has(&parents, users.jobs[i].folder))
            add_subfolders(&list, users.jobs[i].folder, prefix, users.jobs[i].owner);
    RF_SORT(list.jobs, list.count, latest_first);
    rf_job_list_clear(&users);
    rf_strings_clear(&parents);
    rf_strings_clear(&shared);
    return list;
}

void rf_job_list_clear(struct rf_job_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->jobs[i].folder);
    free(list->jobs);
    *list = (struct rf_job_list){0};
}

/* Gives "" if there is no Slurm here. */
static struct rf_path this_cluster(void)
{
    const char *name = getenv("SLURM_CLUSTER_NAME");
    struct rf_message unused;
    char *text = name ? NULL : rf_query_finish(RF_SCONTROL("show", "config"), &unused);
    struct rf_span cluster = name ? rf_span_of(name) : rf_config_value(text, "ClusterName");
    struct rf_path found = rf_path_of("%.*s", (int)cluster.length, cluster.at);

    free(text);
    return found;
}

struct rf_path rf_job_folder_find(uint32_t id, bool *is_elsewhere)
{
    struct rf_path prefix = rf_path_of(RF_JOB_FOLDER_PREFIX, id), cluster = {""};
    struct rf_job_list list = rf_job_list_find(prefix.text, false);
    struct rf_path found = rf_path_of("%s", list.count ? list.jobs[0].folder : "");
    bool is_here = false;

    if (list.count > (is_elsewhere ? 0 : 1)) /* It may cost a question to slurmctld. */
        cluster = this_cluster();
    for (size_t i = 0; i < list.count && !is_here; i++) {
        is_here = strcmp(cluster.text, basename(list.jobs[i].folder) + strlen(prefix.text)) == 0;
        if (is_here)
            found = rf_path_of("%s", list.jobs[i].folder);
    }
    if (is_elsewhere)
        *is_elsewhere = cluster.text[0] && !is_here;
    rf_job_list_clear(&list);
    return found;
}

char *rf_records_location(void)
{
    struct rf_strings shared = report_dirs();
    char *place = shared.count ? rf_user_folder_in(shared.items[0]) : rf_state_folder(true);

    rf_strings_clear(&shared);
    return place ? place : rf_format("a home folder");
}
