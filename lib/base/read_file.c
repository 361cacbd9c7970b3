#include "lib/base/read_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_regular(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        errno = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status->st_mode);
}

int rf_open_to_read(const char *path, enum rf_file_type type)
{
    bool follows = type != RF_REGULAR_FILE_NO_LINK;
    struct stat status;
    int file;

    if (type == RF_ANY_FILE)
        return open(path, O_RDONLY | O_CLOEXEC);
    /* Merely opening a pipe wakes its writer, so look first. The path may change, so look again. */
    if ((follows ? stat(path, &status) : lstat(path, &status)) != 0 || !is_regular(&status))
        return -1;
    file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | (follows ? 0 : O_NOFOLLOW));
    if (file < 0 || (fstat(file, &status) == 0 && is_regular(&status)))
        return file;
    close(file);
    return -1;
}

/* The size is not asked for, since pipes and the files of procfs do not know theirs. */
static bool read_to_end(int file, size_t largest, char **text, size_t *size)
{
    for (size_t room = 0; *size <= largest;) {
        ssize_t got;

        if (*size == room) {
            char *larger;

            room = room < largest / 2 ? 2 * room + 4096 : largest + 1;
            larger = realloc(*text, room);
            if (!larger)
                return false;
            *text = larger;
        }
        got = TEMP_FAILURE_RETRY(read(file, *text + *size, room - *size));
        if (got <= 0) {
            (*text)[*size] = '\0';
            return got == 0;
        }
        *size += (size_t)got;
    }
    errno = EFBIG;
    return false;
}

char *rf_read_whole(const char *path, enum rf_file_type type, size_t largest, size_t *size)
{
    int file = rf_open_to_read(path, type);
    char *text = NULL;

    *size = 0;
    if (file < 0)
        return NULL;
    if (!read_to_end(file, largest, &text, size)) {
        free(text);
        text = NULL;
    }
    close(file);
    return text;
}

size_t rf_read_start(const char *path, enum rf_file_type type, char *buffer, size_t size)
{
    int file = rf_open_to_read(path, type);
    ssize_t got = file < 0 ? 0 : TEMP_FAILURE_RETRY(read(file, buffer, size - 1));
    size_t length = got > 0 ? (size_t)got : 0;

    if (file >= 0)
        close(file);
    buffer[length] = '\0';
    return length;
}
