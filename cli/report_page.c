#include "cli/report_page.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/say.h"

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;

    return one && other && stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* With --html's value left out, the log that follows it would be overwritten. */
static bool would_lose_a_log(const char *page, const char *named)
{
    const char *ending = strrchr(basename(page), '.');
    uint32_t unused;

    return is_same_file(page, named) ||
           (ending &&
            rf_span_to_choice(rf_span_of(ending + 1), "csv|tsv|jsonl|json|log|txt", &unused) &&
            is_same_file(page, page));
}

bool rf_page_path_check(const char *path, const char *named)
{
    if (!would_lose_a_log(path, named))
        return true;
    rf_say("error: --html would overwrite %.200s; name the page after it, as in --html report.html",
           path);
    return false;
}

FILE *rf_page_open(const char *path, mode_t mode)
{
    int file;

    if (strcmp(path, "-") == 0)
        return stdout;
    file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    return file < 0 ? NULL : fdopen(file, "w");
}

int rf_page_close(FILE *out, const char *path)
{
    if (!out || (out != stdout && (ferror(out) | fclose(out)) != 0))
        return RF_QUIT(RF_EXIT_FAILED, "cannot write %.300s: %s", path, strerror(errno));
    if (out != stdout)
        rf_say("wrote %s", path);
    return RF_EXIT_DONE;
}
