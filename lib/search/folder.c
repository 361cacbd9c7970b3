#include "lib/search/folder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/json_values.h"

struct rf_path rf_path_part(const char *name)
{
    size_t length = strnlen(name, 60);
    struct rf_path part;

    while ((name[length] & 0xc0) == 0x80) /* It must not end within a letter. */
        length--;
    part = rf_path_of("%.*s", (int)length, name);
    for (char *letter = part.text; *letter; letter++)
        if (isascii(*letter) && !isalnum((unsigned char)*letter) &&
            (letter == part.text || !strchr(".-+", *letter)))
            *letter = '_';
    return part;
}

/* The number keeps names apart that differ only in what a path cannot hold. */
struct rf_path rf_candidate_path(const struct rf_search *search, const struct rf_attempt *attempt,
                                 const char *entry)
{
    return rf_path_of("%s/candidates/%u-%s/%s", search->folder, attempt->candidate + 1,
                      rf_path_part(rf_candidate_of(search, attempt)->name).text, entry);
}

static struct rf_path stem_of(const struct rf_search *search, const struct rf_attempt *attempt)
{
    return rf_path_of("%s%u", rf_candidate_path(search, attempt, "rung").text, attempt->rung + 1);
}

struct rf_path rf_log_path(const struct rf_search *search, const struct rf_attempt *attempt)
{
    if (search->definition->pattern) /* A try then runs through many rungs. */
        return rf_candidate_path(search, attempt, "output.log");
    return rf_path_of("%s.log", stem_of(search, attempt).text);
}

struct rf_path rf_try_path(const struct rf_search *search, const struct rf_attempt *attempt,
                           const char *entry)
{
    return rf_path_of("%s-try%u%s%s", stem_of(search, attempt).text, attempt->tries,
                      entry[0] ? "/" : "", entry);
}

struct rf_path rf_checkpoint_path(const struct rf_search *search, const struct rf_attempt *attempt,
                                  uint32_t try_number)
{
    return rf_path_of("%s-try%u/" RF_CHECKPOINT, stem_of(search, attempt).text, try_number);
}

static bool names_final(const struct rf_strings *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (strstr(words->items[i], "{final}"))
            return true;
    return false;
}

bool rf_follows_final(const struct rf_search *search, const struct rf_attempt *done)
{
    struct rf_message unused;
    json_object *result =
        rf_json_load(rf_try_path(search, done, RF_RESULT).text, RF_LARGEST_RESULT, &unused);
    bool says_so = rf_json_number(result, RF_FINAL_TARGET) > 0;

    json_object_put(result);
    return says_so || names_final(&search->definition->command) ||
           names_final(&rf_candidate_of(search, done)->args);
}

/* A schedule that was sized for another final target has run out, or would bend. */
static bool can_follow(const struct rf_search *search, const struct rf_attempt *before)
{
    return before->status == RF_ATTEMPT_DONE &&
           (rf_final_of(search->definition, before->rung) ==
                rf_final_of(search->definition, before->rung + 1) ||
            !rf_follows_final(search, before));
}

struct rf_path rf_resume_path(const struct rf_search *search, const struct rf_attempt *attempt)
{
    struct rf_path path = {""};

    if (attempt->paused_try)
        path = rf_checkpoint_path(search, attempt, attempt->paused_try);
    else if (attempt->rung && can_follow(search, attempt - 1))
        path = rf_try_path(search, attempt - 1, RF_CHECKPOINT);
    /* Targets count from the very start, so training from there gives a fair result too. */
    return search->definition->algorithm.resumes && access(path.text, F_OK) == 0
               ? path
               : (struct rf_path){""};
}

static int open_lock_file(const char *folder, int flags)
{
    return open(rf_path_of("%s/lock", folder).text, flags | O_CLOEXEC, 0666);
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

struct rf_path rf_search_log_path(const char *folder)
{
    return rf_path_of("%s/search.log", folder);
}

void rf_search_log(const struct rf_search *search, const char *format, ...)
{
    char stamp[32];
    int file = open(rf_search_log_path(search->folder).text,
                    O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    time_t now = time(NULL);
    struct rf_message line;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&line, format, arguments);
    va_end(arguments);
    strftime(stamp, sizeof(stamp), "%F %T", localtime(&now));
    if (file < 0 || dprintf(file, "%s %s\n", stamp, line.text) < 0)
        search->notify("%s", line.text);
    if (file >= 0)
        close(file);
}
