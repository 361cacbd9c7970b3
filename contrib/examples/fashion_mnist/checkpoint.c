#include "checkpoint.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME "checkpoint"
#define DRAFT_NAME "checkpoint.new"

static bool complain(const char *action, const char *path)
{
    fprintf(stderr, "train: cannot %s %s: %s\n", action, path, strerror(errno));
    return false;
}

static const char *path_in(const char *folder, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s", folder, name);
    return path;
}

bool make_folder(const char *folder)
{
    return mkdir(folder, 0777) == 0 || errno == EEXIST || complain("make", folder);
}

FILE *open_in(const char *folder, const char *name, const char *mode)
{
    char path[PATH_MAX];
    FILE *file = fopen(path_in(folder, name, path), mode);

    if (!file)
        complain("open", path);
    return file;
}

bool checkpoint_write(const struct checkpoint *checkpoint, const char *folder)
{
    FILE *file = open_in(folder, DRAFT_NAME, "wb");
    char draft[PATH_MAX], path[PATH_MAX];
    bool written;

    if (!file)
        return false;
    written = fwrite(checkpoint, sizeof(*checkpoint), 1, file) == 1 && fflush(file) == 0 &&
              fsync(fileno(file)) == 0;
    written = fclose(file) == 0 && written;
    path_in(folder, NAME, path);
    return (written && rename(path_in(folder, DRAFT_NAME, draft), path) == 0) ||
           complain("write", path);
}

bool checkpoint_read(struct checkpoint *checkpoint, const char *folder)
{
    FILE *file = open_in(folder, NAME, "rb");
    bool whole;

    if (!file)
        return false;
    whole = fread(checkpoint, sizeof(*checkpoint), 1, file) == 1 && fgetc(file) == EOF;
    fclose(file);
    if (!whole)
        fprintf(stderr, "train: %s/" NAME " has the wrong size; give a folder that --save wrote\n",
                folder);
    return whole;
}
