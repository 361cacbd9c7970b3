#include "line_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    FLAGS = O_WRONLY | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK,
    MODE = 0640,
    /* Containers on one node can share both the host's name and a process id. */
    MOST_NAMESAKES = 1000,
    LONGEST_TAIL = 1 << 20
};

bool line_file_place(struct line_file *file, const char *folder, const char *kind)
{
    char host[HOST_NAME_MAX + 1] = "";
    char resolved[PATH_MAX];
    /* The program may change its directory. An absolute path stays as it is: in a container, it may
     * lead through /proc to a folder that has no other name there. */
    const char *absolute = folder[0] == '/' ? folder : realpath(folder, resolved);
    int length;

    file->is_placed = false;
    file->size = 0;
    file->length = 0;
    if (!absolute || access(absolute, F_OK) != 0)
        return false;
    gethostname(host, sizeof(host) - 1);
    for (char *slash = host; (slash = strchr(slash, '/'));)
        *slash = '_';
    length = snprintf(file->stem, sizeof(file->stem), "%s/%s-%s-%d", absolute, kind, host,
                      (int)getpid());
    file->is_placed = length < (int)sizeof(file->stem);
    return file->is_placed;
}

static void add(struct line_file *file, const char *text)
{
    size_t length = strlen(text);
    char *longer = file->is_placed ? realloc(file->waiting, file->length + length + 1) : NULL;

    file->is_placed = longer != NULL;
    if (!longer)
        return;
    memcpy(longer + file->length, text, length + 1);
    file->waiting = longer;
    file->length += length;
}

static bool line_is_open(const struct line_file *file)
{
    return file->length && file->waiting[file->length - 1] != '\n';
}

static void add_field(struct line_file *file, const char *key, const char *value)
{
    add(file, line_is_open(file) ? ",\"" : "{\"");
    add(file, key);
    add(file, "\":");
    add(file, value);
}

static void end_line(struct line_file *file)
{
    if (line_is_open(file))
        add(file, "}\n");
}

void line_file_number(struct line_file *file, const char *key, int64_t value, int decimals)
{
    char text[48] = "null";
    int64_t one = 1;

    for (int i = 0; i < decimals; i++)
        one *= 10;
    /* With a precision of 0, printf writes no digit for the value 0. */
    if (value >= 0)
        snprintf(text, sizeof(text), "%" PRId64 "%s%.*" PRId64, value / one, decimals ? "." : "",
                 decimals, value % one);
    add_field(file, key, text);
}

void line_file_text(struct line_file *file, const char *key, const char *text)
{
    add_field(file, key, text ? "\"" : "null");
    if (!text)
        return;
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            add(file, "\\");
        add(file, (char[]){*text, '\0'});
    }
    add(file, "\"");
}

void line_file_begin_earlier(struct line_file *file, const char *type, int64_t ago)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    end_line(file);
    if (!file->size && !file->length)
        line_file_number(file, "format", LINE_FILE_FORMAT, 0);
    line_file_text(file, "type", type);
    line_file_number(file, "time", now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000 - ago, 6);
}

void line_file_begin(struct line_file *file, const char *type)
{
    line_file_begin_earlier(file, type, 0);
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

    errno = EFBIG;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)size <= limit.rlim_cur;
}

/* One write covers all of the old tail, with empty lines where that was longer. So a reader never
 * finds a rest of it, nor a file without a tail. A line that the disk has torn is cut off. */
static bool replace_tail(struct line_file *file, int descriptor)
{
    size_t length = file->length;
    off_t end = file->size + (off_t)length;
    struct stat status;
    int error;

    if (fstat(descriptor, &status) != 0 || status.st_size < file->size)
        return false;
    if (status.st_size > end && status.st_size - end <= LONGEST_TAIL &&
        may_grow_to(status.st_size)) {
        char *longer = realloc(file->waiting, (size_t)(status.st_size - file->size) + 1);

        if (!longer)
            return false;
        file->waiting = longer;
        memset(longer + length, '\n', (size_t)(status.st_size - end));
        length = (size_t)(status.st_size - file->size);
    }
    errno = ENOSPC; /* A short write names no cause. */
    if (pwrite(descriptor, file->waiting, length, file->size) == (ssize_t)length)
        return status.st_size <= end || ftruncate(descriptor, end) == 0;
    error = errno;
    (void)!ftruncate(descriptor, file->size);
    errno = error;
    return false;
}

static bool write_waiting(struct line_file *file)
{
    int descriptor = file->size ? open(file->path, FLAGS) : create(file);
    bool written;

    if (descriptor < 0)
        return false;
    written = replace_tail(file, descriptor);
    /* NFS reports a full disk or a quota only here. */
    if (close(descriptor) != 0)
        written = false;
    if (!written && !file->size)
        unlink(file->path);
    return written;
}

static bool flush(struct line_file *file, bool keeps)
{
    end_line(file);
    if (file->is_placed && file->length && may_grow_to(file->size + (off_t)file->length) &&
        write_waiting(file)) {
        file->size += keeps ? (off_t)file->length : 0;
        file->length = 0;
    }
    return file->is_placed && !file->length;
}

bool line_file_flush(struct line_file *file)
{
    return flush(file, true);
}

bool line_file_flush_tail(struct line_file *file)
{
    return flush(file, !file->size);
}

void line_file_drop(struct line_file *file)
{
    file->length = 0;
}
