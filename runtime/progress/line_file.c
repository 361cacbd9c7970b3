#include "line_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FLAGS = O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK,
    MODE = 0640,
    /* Containers on one node can share both the host's name and a process id. */
    MOST_NAMESAKES = 1000
};

bool line_file_place(struct line_file *file, const char *folder, const char *kind)
{
    char host[HOST_NAME_MAX + 1] = "";
    char resolved[PATH_MAX];
    /* The program may change its directory. An absolute path stays as it is: in a container, it may
     * lead through /proc to a folder that has no other name there. */
    const char *absolute = folder[0] == '/' ? folder : realpath(folder, resolved);
    int length;

    if (!absolute || access(absolute, F_OK) != 0)
        return false;
    gethostname(host, sizeof(host) - 1);
    for (char *slash = host; (slash = strchr(slash, '/'));)
        *slash = '_';
    length = snprintf(file->stem, sizeof(file->stem), "%s/%s-%s-%d", absolute, kind, host,
                      (int)getpid());
    file->size = 0;
    return length < (int)sizeof(file->stem);
}

static int create(struct line_file *file)
{
    for (int number = 0; number < MOST_NAMESAKES; number++) {
        int descriptor;

        if (number)
            snprintf(file->path, sizeof(file->path), "%s-%d.jsonl", file->stem, number);
        else
            snprintf(file->path, sizeof(file->path), "%s.jsonl", file->stem);
        descriptor = open(file->path, FLAGS | O_CREAT | O_EXCL, MODE);
        if (descriptor >= 0)
            fchmod(descriptor, MODE); /* whatever the umask: the folder's mode protects it */
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
    return -1;
}

/* A write beyond `ulimit -f` would end the process with SIGXFSZ. */
static bool may_grow_to(off_t size)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)size <= limit.rlim_cur;
}

/* False unless the file then ends with the last line that was written whole. */
static bool cut_torn_line(const struct line_file *file, int descriptor)
{
    struct stat status;

    if (fstat(descriptor, &status) != 0 || status.st_size < file->size)
        return false;
    return status.st_size == file->size || ftruncate(descriptor, file->size) == 0;
}

static bool append(struct line_file *file, const char *line, ssize_t length)
{
    int descriptor = file->size ? open(file->path, FLAGS) : create(file);
    bool written;

    if (descriptor < 0)
        return false;
    written = cut_torn_line(file, descriptor) && write(descriptor, line, length) == length;
    if (!written)
        cut_torn_line(file, descriptor);
    /* NFS reports a full disk or a quota only here. */
    if (close(descriptor) != 0)
        written = false;
    if (written)
        file->size += length;
    else if (!file->size)
        unlink(file->path);
    return written;
}

bool line_file_append(struct line_file *file, const char *line)
{
    int error = errno;
    ssize_t length = (ssize_t)strlen(line);
    bool written = may_grow_to(file->size + length) && append(file, line, length);

    errno = error;
    return written;
}
