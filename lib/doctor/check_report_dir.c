/* Checks ReportDir, where every user may make a folder, and none may see or take another's. */
#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/doctor/access.h"
#include "lib/doctor/checks.h"
#include "lib/records/folders.h"

#define SET_ASIDE ".set-aside-"
/* A user can swap their folder for a link at any time, so root's command first steps into it. */
#define INSIDE(command) "(cd -P {} && [ \"$(pwd -P)\" = {} ] && " command ")"

enum {
    WANTED_MODE = 03773,
    MOST_ENTRIES_SHOWN = 10
};

struct folder {
    const struct rf_installation *machine;
    struct rf_findings *findings;
    const char *path;
    struct stat status;
    unsigned faults; /* among its entries */
    enum rf_level worst_unshown;
};

static void check_mode(const struct folder *folder)
{
    static const struct {
        mode_t bits;
        enum rf_level level;
        const char *code;
        const char *effect;
    } rules[] = {
        {S_ISVTX, RF_ERROR, "not_sticky", "a user can replace another's folder"},
        {S_IROTH, RF_ERROR, "listable", "every user can list it"},
        {S_IWOTH | S_IXOTH, RF_WARNING, "closed", "users cannot make their folders in it"},
        {S_ISGID | S_IRGRP | S_IXGRP, RF_WARNING, "admins_shut_out",
         "its group cannot read the reports"},
    };
    mode_t mode = folder->status.st_mode & ALLPERMS;

    for (size_t i = 0; i < RF_COUNT_OF(rules); i++) {
        if (!((mode ^ WANTED_MODE) & rules[i].bits))
            continue;
        rf_find(folder->findings, rules[i].level, rules[i].code, "%s has mode %o, so %s",
                folder->path, mode, rules[i].effect);
        rf_fix(folder->findings, "give it mode %o", WANTED_MODE);
        rf_fix_by(folder->findings, "chmod 3773 {}", folder->path);
        return;
    }
}

static void check_folder(const struct folder *folder)
{
    struct rf_findings *findings = folder->findings;
    uid_t root = folder->machine->slurmd_user;
    struct statvfs disk;

    if (folder->status.st_uid != 0 && folder->status.st_uid != root) {
        rf_find(findings, RF_ERROR, "owner", "%s belongs to %s, who can so replace users' folders",
                folder->path, rf_user_name(folder->status.st_uid));
        rf_fix(findings, "give it to root");
        rf_fix_by(findings, "chown --no-dereference root {}", folder->path);
    }
    check_mode(folder);
    if (folder->status.st_gid == 0) {
        rf_find(findings, RF_WARNING, "no_admin_group",
                "the group of %s is root's, so `rankfit report --all` needs root", folder->path);
        rf_fix(findings, "chgrp it to a group of those who may read everybody's reports");
    }
    if (folder->machine->roles & RF_COMPUTE && statvfs(folder->path, &disk) == 0 &&
        (disk.f_flag & ST_RDONLY || (disk.f_blocks && !disk.f_bavail))) {
        rf_find(findings, RF_WARNING, "no_room", "the disk of %s is %s, so jobs get no reports",
                folder->path, disk.f_flag & ST_RDONLY ? "read-only" : "full");
        rf_fix(findings, disk.f_flag & ST_RDONLY ? "mount it for writing" : "delete old reports");
    }
}

/* A user without a name has a folder named by their number. */
static bool is_named_for(const char *name, uid_t owner)
{
    const struct passwd *user = getpwnam(name);
    uint32_t number;

    if (user)
        return user->pw_uid == owner;
    return rf_span_to_count(rf_span_of(name), UINT32_MAX, &number) && number == owner;
}

static bool has_room_for(struct folder *folder, enum rf_level level)
{
    if (++folder->faults > MOST_ENTRIES_SHOWN && level > folder->worst_unshown)
        folder->worst_unshown = level;
    return folder->faults <= MOST_ENTRIES_SHOWN;
}

static void check_stray_entry(struct folder *folder, const char *path, const struct stat *status)
{
    bool has_victim = getpwnam(basename(path)) != NULL;
    enum rf_level level = has_victim ? RF_ERROR : RF_WARNING;

    if (!has_room_for(folder, level))
        return;
    rf_find(folder->findings, level, has_victim ? "taken" : "stray", "%s is a %s of %s's, %s", path,
            S_ISDIR(status->st_mode)   ? "folder"
            : S_ISLNK(status->st_mode) ? "link"
                                       : "file",
            rf_user_name(status->st_uid),
            has_victim ? "in the place of that user's own folder" : "and names no user");
    rf_fix(folder->findings, "move it away");
    rf_fix_by(folder->findings, "mv {} \"$(mktemp -d \"$(dirname {})/" SET_ASIDE "XXXXXX\")\"",
              path);
}

static void check_users_folder(struct folder *folder, const char *path, const struct stat *status)
{
    const mode_t for_admins = S_ISGID | S_IRGRP | S_IXGRP;
    bool is_admins = status->st_gid == folder->status.st_gid;

    if (status->st_mode & (S_IRWXO | (is_admins ? S_IWGRP : S_IRWXG))) {
        if (!has_room_for(folder, RF_ERROR))
            return;
        rf_find(folder->findings, RF_ERROR, "open",
                "%s has mode %o%s, so it is open to other users", path, status->st_mode & ALLPERMS,
                is_admins ? "" : " and another group");
        rf_fix(folder->findings, "close it");
        rf_fix_by(folder->findings, is_admins ? INSIDE("chmod g-w,o= .") : INSIDE("chmod go= ."),
                  path);
    } else if (folder->status.st_mode & S_ISGID &&
               (!is_admins || (status->st_mode & for_admins) != for_admins)) {
        if (!has_room_for(folder, RF_WARNING))
            return;
        rf_find(folder->findings, RF_WARNING, "hidden_from_admins",
                "the admin group cannot read the reports in %s", path);
        rf_fix(folder->findings, "give it that group, which later jobs' reports then get");
        rf_fix_by(folder->findings, INSIDE("chgrp --reference=.. . && chmod g=rxs ."), path);
    }
}

/* `name` may lie in getpwuid's buffer, so it is not read after another look-up of a user. */
static void check_entry(struct folder *folder, const char *resolved, const char *name)
{
    struct rf_path path = rf_path_of("%s/%s", resolved, name);
    struct rf_span start = rf_span_of(name);
    bool is_roots_own = rf_span_is(start, "lost+found") || rf_span_skip(&start, SET_ASIDE);
    struct stat status;

    if (lstat(path.text, &status) != 0 || (is_roots_own && status.st_uid == folder->status.st_uid))
        return;
    if (S_ISDIR(status.st_mode) && is_named_for(basename(path.text), status.st_uid))
        check_users_folder(folder, path.text, &status);
    else
        check_stray_entry(folder, path.text, &status);
}

static void check_entries(struct folder *folder)
{
    char resolved[PATH_MAX];
    DIR *listing;

    if (!realpath(folder->path, resolved))
        return;
    listing = opendir(resolved);
    if (!listing) {
        check_entry(folder, resolved, rf_user_name(geteuid()));
        rf_find(folder->findings, RF_NOTE, "not_listed",
                "other users' folders are checked only for root and the admin group");
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            check_entry(folder, resolved, entry->d_name);
    closedir(listing);
    if (folder->faults > MOST_ENTRIES_SHOWN) {
        rf_find(folder->findings, folder->worst_unshown, "more",
                "%u more entries of %s are at fault", folder->faults - MOST_ENTRIES_SHOWN,
                folder->path);
        rf_fix(folder->findings, "mend those above, and run this again");
    }
}

static bool check_presence(struct folder *folder)
{
    struct rf_findings *findings = folder->findings;
    int cause = lstat(folder->path, &folder->status) == 0 ? 0 : errno;
    bool is_link = S_ISLNK(folder->status.st_mode);

    if (cause && !(folder->machine->roles & RF_SUBMITS)) {
        rf_find(findings, RF_NOTE, "elsewhere", "%s is not here, which a controller does not need",
                folder->path);
    } else if (cause) {
        rf_find(findings, RF_ERROR, "missing", "cannot use %s: %s", folder->path, strerror(cause));
        rf_fix(findings, "have it on a disk that the login and compute nodes share");
        if (cause == ENOENT)
            rf_fix_by(findings, "install -d -m 3773 {}", folder->path);
    } else if (!S_ISDIR(folder->status.st_mode)) {
        rf_find(findings, RF_ERROR, is_link ? "link" : "no_folder", "%s is a %s", folder->path,
                is_link ? "link" : "file");
        rf_fix(findings, "set ReportDir to the folder's own path");
    }
    return S_ISDIR(folder->status.st_mode);
}

static void check_one(const struct rf_installation *machine, struct rf_findings *findings,
                      struct rf_path path)
{
    struct rf_trust trust = {machine->slurmd_user, RF_ERROR, "replace ReportDir"};
    struct folder folder = {.machine = machine, .findings = findings, .path = path.text};
    unsigned faults = findings->warnings + findings->errors;
    const struct group *group;

    /* With a slash at the end, lstat would follow a link. */
    for (size_t length = strlen(path.text); length > 1 && path.text[length - 1] == '/';)
        path.text[--length] = '\0';
    if (!check_presence(&folder))
        return;
    rf_check_writers(findings, rf_path_from(path.text, ".").text, trust);
    rf_check_readers(machine, findings, rf_path_from(path.text, ".").text, S_IXOTH);
    check_folder(&folder);
    check_entries(&folder);
    group = getgrgid(folder.status.st_gid);
    if (findings->warnings + findings->errors == faults)
        rf_find(findings, RF_OK, "safe", "%s is safe; the group %s reads all reports", path.text,
                group ? group->gr_name : "without a name");
}

void rf_check_report_dir(struct rf_installation *machine, struct rf_findings *findings)
{
    const struct rf_site *site = machine->site_file.site;
    size_t before = findings->count;

    if (site && site->global.report_dir[0])
        check_one(machine, findings, rf_path_of("%s", site->global.report_dir));
    for (uint32_t i = 0; site && i < site->partition_count; i++) {
        const char *path = site->partitions[i].report_dir;
        uint32_t first = 0;

        while (strcmp(site->partitions[first].report_dir, path) != 0)
            first++;
        if (first == i && strcmp(path, site->global.report_dir) != 0)
            check_one(machine, findings, rf_path_of("%s", path));
    }
    if (site && findings->count == before)
        rf_find(findings, RF_NOTE, "not_set", "not set, so each user keeps their own reports");
}
