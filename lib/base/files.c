#include "lib/base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/read_file.h"

enum {
    OPEN_FOLDERS = 16
};

static bool complain(const char *action, const char *path, struct rf_message *error)
{
    int cause = errno;

    rf_message_set(error, "cannot %s %s: %s", action, path, strerror(cause));
    errno = cause;
    return false;
}

char *rf_file_read(const char *path, size_t largest, size_t *size, struct rf_message *error)
{
    char *text = rf_read_whole(path, RF_ANY_FILE, largest, size);

    if (!text)
        complain("read", path, error);
    return text;
}

char *rf_file_tail(const char *path, size_t most)
{
    char *text = rf_allocate(most + 1, 1);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = file < 0 ? 0 : lseek(file, 0, SEEK_END);
    ssize_t got =
        size > 0 ? pread(file, text, most, size > (off_t)most ? size - (off_t)most : 0) : 0;

    for (ssize_t i = 0; i < got; i++)
        if (!text[i])
            text[i] = ' ';
    if (file >= 0)
        close(file);
    return text;
}

struct rf_path rf_path_from(const char *file, const char *name)
{
    return rf_path_of("%.*s%s", name[0] == '/' ? 0 : (int)(basename(file) - file), file, name);
}

/* A failure is ignored: file systems that cannot sync a folder have stored the name by then. */
static void sync_parent(const char *path)
{
    int folder = open(rf_path_from(path, ".").text, O_RDONLY | O_CLOEXEC);

    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

bool rf_file_replace(const char *path, const char *data, size_t size, struct rf_message *error)
{
    struct rf_path draft = rf_path_of("%s.new", path);
    FILE *file = fopen(draft.text, "we");
    bool written = file && fwrite(data, 1, size, file) == size && fflush(file) == 0 &&
                   fsync(fileno(file)) == 0;

    written = (file && fclose(file) == 0 && written && rename(draft.text, path) == 0) ||
              complain("write", path, error);
    if (written)
        sync_parent(path);
    else
        unlink(draft.text);
    return written;
}

bool rf_folder_make(const char *path, struct rf_message *error)
{
    char *part = rf_format("%s/", path);
    struct stat status;
    bool made = true;

    for (char *slash = part; made && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        made = (stat(part, &status) == 0 && S_ISDIR(status.st_mode)) || mkdir(part, 0777) == 0 ||
               (errno == EEXIST && stat(part, &status) == 0 && S_ISDIR(status.st_mode)) ||
               complain("make the folder", part, error);
        *slash = '/';
    }
    free(part);
    return made;
}

static int by_name(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

bool rf_folder_list(const char *folder, const char *prefix, struct rf_strings *names)
{
    DIR *listing = opendir(folder);
    const struct dirent *entry;

    if (!listing)
        return false;
    while ((entry = readdir(listing)))
        if (entry->d_name[0] != '.' && strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
            rf_strings_add_copy(names, entry->d_name);
    closedir(listing);
    RF_SORT(names->items, names->count, by_name);
    return true;
}

struct rf_path rf_program_find(const char *name)
{
    struct rf_span rest = rf_span_of(getenv("PATH")), folder;

    while (rf_span_next(&rest, ":", &folder)) {
        struct rf_path path = rf_path_of("%.*s/%s", (int)folder.length, folder.at, name);

        if (folder.length && access(path.text, X_OK) == 0)
            return path;
    }
    return (struct rf_path){""};
}

bool rf_is_real_folder(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* nftw's FTW_MOUNT would also skip files of another device, as all are in an overlay file system.
 */
bool rf_tree_remove(const char *path)
{
    FTS *tree =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
    int cause = tree ? 0 : errno;

    for (const FTSENT *entry; !cause && (entry = fts_read(tree));)
        if (entry->fts_info != FTS_D && remove(entry->fts_path) != 0 && errno != ENOENT)
            cause = errno;
    if (tree)
        fts_close(tree);
    errno = cause;
    return !cause || cause == ENOENT;
}

static struct rf_tree total; /* nftw passes no context */

static int add_to_total(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)path, (void)place;
    if (type == FTW_F) {
        total.bytes += (uint64_t)status->st_size;
        if (status->st_atime > total.last_read)
            total.last_read = status->st_atime;
        if (status->st_mtime > total.last_written)
            total.last_written = status->st_mtime;
    }
    return 0;
}

struct rf_tree rf_tree_stat(const char *path)
{
    total = (struct rf_tree){0};
    nftw(path, add_to_total, OPEN_FOLDERS, 0);
    return total;
}

static int forget_read(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)place;
    if (type == FTW_F)
        utimensat(AT_FDCWD, path, (struct timespec[]){{0, 0}, {0, UTIME_OMIT}}, 0);
    return 0;
}

void rf_tree_forget_reads(const char *path)
{
    nftw(path, forget_read, OPEN_FOLDERS, FTW_PHYS);
}
