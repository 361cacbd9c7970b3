#include "lib/report/notices.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/records/folders.h"
#include "lib/records/grant_record.h"
#include "lib/report/liveness.h"
#include "lib/report/terminal.h"
#include "lib/report/verdict/alarms.h"

enum {
    SECONDS_BETWEEN_LOOKS = 5,
    /* The end of the job's line is awaited for so many tenths of a second. */
    LINE_LOOKS = 30
};

static const char *const mark_names[RF_ALARMS] = {[RF_ALARM_HANG] = "hang",
                                                  [RF_ALARM_IDLE_GPUS] = "idle-gpus",
                                                  [RF_ALARM_STARVED_LOADER] = "starved-loader"};

/* A pipe takes this much in one piece, whoever else writes to it. */
static char buffer[PIPE_BUF];
static struct rf_text lines;

RF_PRINTF(1) static void add_line(const char *format, ...)
{
    struct rf_message line;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&line, format, arguments);
    va_end(arguments);
    rf_text_add(&lines, "rankfit: %s\n", line.text);
}

enum place {
    AT_LINE_START,
    IN_LINE,
    MAYBE_IN_LINE /* It is a pipe or a terminal; or a progress bar, which is drawn again anyway. */
};

static enum place place_in(int output)
{
    struct stat status;
    char tail[512];
    const char *line;
    ssize_t length;
    int file;

    if (fstat(output, &status) != 0 || !S_ISREG(status.st_mode))
        return MAYBE_IN_LINE;
    if (status.st_size == 0)
        return AT_LINE_START;
    file = open(rf_path_of("/proc/self/fd/%d", output).text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return MAYBE_IN_LINE;
    length = pread(file, tail, sizeof(tail),
                   status.st_size > (off_t)sizeof(tail) ? status.st_size - (off_t)sizeof(tail) : 0);
    close(file);
    if (length <= 0)
        return MAYBE_IN_LINE;
    if (tail[length - 1] == '\n')
        return AT_LINE_START;
    line = memrchr(tail, '\n', (size_t)length);
    line = line ? line : tail;
    return memchr(line, '\r', (size_t)(tail + length - line)) ? MAYBE_IN_LINE : IN_LINE;
}

static bool write_lines(int output)
{
    bool is_path = fcntl(output, F_GETFL) & O_PATH, is_written;
    int file = is_path ? open(rf_path_of("/proc/self/fd/%d", output).text,
                              O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                       : output;

    is_written = file >= 0 && write(file, lines.data, lines.length) > 0;
    if (is_path && file >= 0)
        close(file);
    return is_written;
}

/* A notice that would tear a line is left for the next look. A job that hangs never ends its line.
 */
static void tell(json_object *notice, enum rf_alarm alarm, const char *mark, int output)
{
    enum place place = place_in(output);

    for (int i = 0; place == IN_LINE && i < LINE_LOOKS; i++) {
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
        place = place_in(output);
    }
    if (place == IN_LINE && alarm != RF_ALARM_HANG)
        return;
    lines = rf_text_in(buffer, sizeof(buffer));
    rf_text_add(&lines, "%s", place == AT_LINE_START ? "" : "\n");
    rf_report_tell_verdict(notice, add_line);
    if (mknod(mark, S_IFREG | S_IRUSR | S_IRGRP, 0) == 0 && !write_lines(output))
        unlink(mark);
}

/* The time is set by this clock, as a file server's may differ. */
static bool takes_turn(const char *folder)
{
    struct rf_path path = rf_path_of("%s/" RF_NOTICE_PREFIX "looked", folder);
    time_t now = time(NULL);
    struct stat status;

    if (stat(path.text, &status) == 0 && labs(now - status.st_mtime) < SECONDS_BETWEEN_LOOKS)
        return false;
    mknod(path.text, S_IFREG | S_IRUSR | S_IWUSR | S_IRGRP, 0);
    utimensat(AT_FDCWD, path.text, (struct timespec[]){{.tv_sec = now}, {.tv_sec = now}}, 0);
    return true;
}

static bool has_trained(const struct rf_records *records)
{
    for (size_t i = 0; i < records->world_count; i++)
        if (records->worlds[i].epoch_count)
            return true;
    return false;
}

void rf_notices_tell(const char *folder, int output, bool is_quiet)
{
    struct rf_records records = {0};

    if (!takes_turn(folder))
        return;
    rf_grant_record_write(folder, false);
    if (is_quiet)
        return;
    rf_records_read_job(&records, folder, false);
    rf_records_finish(&records);
    rf_records_set_running(&records);
    /* Whoever sits at a shell knows that its GPUs are idle, and may be in an editor. */
    for (enum rf_alarm alarm = 0;
         alarm < RF_ALARMS && (has_trained(&records) || !getenv("SLURM_PTY_PORT")); alarm++) {
        struct rf_path mark = rf_path_of("%s/" RF_NOTICE_PREFIX "%s", folder, mark_names[alarm]);
        json_object *notice = access(mark.text, F_OK) == 0 ? NULL : rf_alarm_check(&records, alarm);

        if (notice)
            tell(notice, alarm, mark.text, output);
        json_object_put(notice);
    }
    rf_records_clear(&records);
}
