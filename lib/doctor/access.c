#include "lib/doctor/access.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/records/folders.h"

enum {
    MOST_LINKS = 40 /* as the kernel has it */
};

/* Each file, folder and link that the kernel passes on its way along a path. */
struct walk {
    char here[2 * PATH_MAX]; /* dirname can shorten an absolute path in place. */
    struct stat status;
    char ahead[2 * PATH_MAX];
    struct rf_span rest;
    unsigned links;
};

static void start_walk(struct walk *walk, const char *path)
{
    char *current = path[0] == '/' ? NULL : get_current_dir_name();

    *walk = (struct walk){.here = "/"};
    snprintf(walk->ahead, sizeof(walk->ahead), "./%s/%s", current ? current : "", path);
    walk->rest = rf_span_of(walk->ahead);
    free(current);
}

static bool follow_link(struct walk *walk)
{
    char target[PATH_MAX], *ahead;
    ssize_t length = readlink(walk->here, target, sizeof(target));

    if (length <= 0 || ++walk->links > MOST_LINKS)
        return false;
    ahead = rf_format("%.*s/%s", (int)length, target, walk->rest.at ? walk->rest.at : "");
    snprintf(walk->ahead, sizeof(walk->ahead), "%s", ahead);
    free(ahead);
    walk->rest = rf_span_of(walk->ahead);
    dirname(walk->here);
    if (target[0] == '/')
        walk->here[1] = '\0';
    return true;
}

static bool step(struct walk *walk)
{
    struct rf_span name = {0};
    size_t length;

    if (S_ISLNK(walk->status.st_mode) && !follow_link(walk))
        return false;
    while (!name.length)
        if (!rf_span_next(&walk->rest, "/", &name))
            return false;
    length = strlen(walk->here);
    if (rf_span_is(name, ".."))
        dirname(walk->here);
    else if (!rf_span_is(name, "."))
        snprintf(walk->here + length, sizeof(walk->here) - length, "%s%.*s", length > 1 ? "/" : "",
                 (int)name.length, name.at);
    return lstat(walk->here, &walk->status) == 0;
}

/* In a sticky folder, nobody else can replace what its owner has put there. */
static mode_t other_writers(const struct stat *status)
{
    if (S_ISLNK(status->st_mode) || (S_ISDIR(status->st_mode) && status->st_mode & S_ISVTX))
        return 0;
    return status->st_mode & (status->st_gid ? S_IWGRP | S_IWOTH : S_IWOTH);
}

bool rf_check_writers(struct rf_findings *findings, const char *path, struct rf_trust trust)
{
    struct walk walk;
    bool safe = true;

    for (start_walk(&walk, path); step(&walk);) {
        uid_t owner = walk.status.st_uid;
        mode_t writers = other_writers(&walk.status);
        bool foreign = owner != 0 && owner != trust.owner;

        if (writers & S_IWOTH || (safe && writers)) {
            rf_find(findings, writers & S_IWOTH ? RF_ERROR : trust.level, "writable",
                    "%s can write to %s, and so %s", writers & S_IWOTH ? "anybody" : "its group",
                    walk.here, trust.power);
            rf_fix(findings, "take that right away, or use another place");
            rf_fix_by(findings, "chmod go-w {}", walk.here);
        } else if (safe && foreign) {
            rf_find(findings, trust.level, "owner", "%s belongs to %s, who can so %s", walk.here,
                    rf_user_name(owner), trust.power);
            rf_fix(findings, "give it to root, or use another place");
            rf_fix_by(findings, "chown --no-dereference root {}", walk.here);
        }
        if (writers & S_IWOTH)
            return false;
        safe = safe && !writers && !foreign;
    }
    return safe;
}

void rf_check_readers(const struct rf_installation *machine, struct rf_findings *findings,
                      const char *path, mode_t rights)
{
    struct walk walk;

    /* A cluster that one user runs has no other users. */
    for (start_walk(&walk, path); machine->slurmd_user == 0 && step(&walk);) {
        bool is_folder = S_ISDIR(walk.status.st_mode);
        mode_t needed = is_folder ? S_IXOTH : rights;

        if ((walk.status.st_mode & needed) == needed)
            continue;
        rf_find(findings, RF_WARNING, "unreadable", "not every user can use %s: %s has mode %o",
                path, walk.here, walk.status.st_mode & ALLPERMS);
        rf_fix(findings, "open it to them, or use another place");
        rf_fix_by(findings,
                  is_folder          ? "chmod o+x {}"
                  : needed & S_IXOTH ? "chmod o+rx {}"
                                     : "chmod o+r {}",
                  walk.here);
        return;
    }
}
