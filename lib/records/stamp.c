#include "lib/records/stamp.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/records/record_file.h"

static DIR *open_in(int parent, const char *name)
{
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);

    if (!folder && descriptor >= 0)
        close(descriptor);
    return folder;
}

DIR *rf_folder_open(const char *path)
{
    return open_in(AT_FDCWD, path);
}

static const char *next_name(DIR *folder)
{
    const struct dirent *entry;

    while ((entry = readdir(folder)))
        if (entry->d_name[0] != '.' &&
            strncmp(entry->d_name, RF_SUMMARY_FILE, strlen(RF_SUMMARY_FILE)) != 0)
            return entry->d_name;
    return NULL;
}

uint64_t rf_stamp_entries(DIR *job)
{
    uint64_t count = 0;

    rewinddir(job);
    while (next_name(job))
        count++;
    return count;
}

/* False if it is no record. */
static bool add_file(struct rf_stamp *stamp, DIR *folder, const char *name)
{
    struct stat status;
    uint64_t changed;

    if (!rf_is_any_record_file(name) ||
        fstatat(dirfd(folder), name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
        return false;
    changed = (uint64_t)status.st_mtim.tv_sec * 1000000 + (uint64_t)status.st_mtim.tv_nsec / 1000;
    stamp->changed = changed > stamp->changed ? changed : stamp->changed;
    /* Sparse files can claim any size. */
    if (__builtin_add_overflow(stamp->bytes, (uint64_t)status.st_size, &stamp->bytes))
        stamp->bytes = UINT64_MAX;
    return true;
}

struct rf_stamp rf_stamp_of(DIR *job)
{
    struct rf_stamp stamp = {0};

    rewinddir(job);
    for (const char *name; (name = next_name(job)); stamp.entries++) {
        DIR *launch = add_file(&stamp, job, name) ? NULL : open_in(dirfd(job), name);

        while (launch && (name = next_name(launch)))
            add_file(&stamp, launch, name);
        if (launch)
            closedir(launch);
    }
    return stamp;
}
