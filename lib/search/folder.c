#include "lib/search/folder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/say.h"

char *rf_path_part(const char *name)
{
    size_t length = strnlen(name, 60);
    char *part;

    while ((name[length] & 0xc0) == 0x80) /* not within a letter */
        length--;
    part = rf_format("%.*s", (int)length, name);
    for (char *letter = part; *letter; letter++)
        if (isascii(*letter) && !isalnum((unsigned char)*letter) &&
            (letter == part || !strchr(".-+", *letter)))
            *letter = '_';
    return part;
}

/* The number keeps names apart that differ only in what a path cannot hold. */
static char *attempt_path(const struct rf_search *search, const struct rf_attempt *attempt,
                          const char *ending)
{
    char *part = rf_path_part(rf_candidate_of(search, attempt)->name);
    char *path = rf_format("%s/candidates/%u-%s/rung%u%s", search->folder, attempt->candidate + 1,
                           part, attempt->rung + 1, ending);

    free(part);
    return path;
}

char *rf_log_path(const struct rf_search *search, const struct rf_attempt *attempt)
{
    return attempt_path(search, attempt, ".log");
}

char *rf_try_path(const struct rf_search *search, const struct rf_attempt *attempt, uint32_t number,
                  const char *entry)
{
    char ending[64];

    snprintf(ending, sizeof(ending), "-try%u%s%s", number, entry[0] ? "/" : "", entry);
    return attempt_path(search, attempt, ending);
}

char *rf_resume_path(const struct rf_search *search, const struct rf_attempt *attempt)
{
    const struct rf_attempt *before = attempt->rung ? attempt - 1 : NULL;

    if (!search->definition->algorithm.resumes)
        return NULL;
    if (attempt->paused_try)
        return rf_try_path(search, attempt, attempt->paused_try, RF_CHECKPOINT);
    if (before && before->status == RF_ATTEMPT_DONE)
        return rf_try_path(search, before, before->tries, RF_CHECKPOINT);
    return NULL;
}

static int open_lock_file(const char *folder, int flags)
{
    char *path = rf_format("%s/lock", folder);
    int file = open(path, flags | O_CLOEXEC, 0666);

    free(path);
    return file;
}

int rf_folder_lock(const char *folder, enum rf_lock lock, bool waits, struct rf_message *error)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = lock, .l_len = 1};
    int file = open_lock_file(folder, O_RDWR | O_CREAT), cause;

    if (file >= 0 && fcntl(file, waits ? F_OFD_SETLKW : F_OFD_SETLK, &range) == 0)
        return file;
    cause = file >= 0 && errno == EACCES ? EAGAIN : errno;
    rf_message_set(error, "cannot lock %s (%s); use a writable folder on a file system with locks",
                   folder, strerror(cause));
    if (file >= 0)
        close(file);
    errno = cause;
    return -1;
}

bool rf_folder_is_locked(const char *folder, enum rf_lock lock)
{
    struct flock range = {.l_type = F_RDLCK, .l_start = lock, .l_len = 1};
    int file = open_lock_file(folder, O_RDONLY);
    bool locked = file >= 0 && fcntl(file, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;

    if (file >= 0)
        close(file);
    return locked;
}

void rf_search_log(const struct rf_search *search, const char *format, ...)
{
    char *path = rf_format(RF_EVENTS_FILE, search->folder), stamp[32];
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    time_t now = time(NULL);
    struct rf_message line;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&line, format, arguments);
    va_end(arguments);
    strftime(stamp, sizeof(stamp), "%F %T", localtime(&now));
    if (file < 0 || dprintf(file, "%s %s\n", stamp, line.text) < 0)
        rf_say("%s", line.text);
    if (file >= 0)
        close(file);
    free(path);
}
