#include "lib/slurm/scontrol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

struct rf_query rf_query_start(const char *const *command)
{
    return rf_query_start_in(command, NULL);
}

struct rf_query rf_query_start_in(const char *const *command, char *const *environment)
{
    /* Ctrl-C is for us to answer, and would leave a submission half made. */
    struct rf_child child = {(char *const *)command, .environment = environment, .no_input = true,
                             .own_group = true};

    return (struct rf_query){.capture = rf_capture_start(child, true)};
}

/* Slurm's last line has the cause, and the one before may name a limit. A line of ours has it if
 * our plugins have refused, as Slurm then says nothing or "Invalid argument". If the controller has
 * refused for a reason of its own, our line is only the plan. */
static void read_complaint(const char *text, struct rf_message *error)
{
    struct rf_span rest = rf_span_trim(rf_span_of(text)), line, ours = {0};
    struct rf_span last = {"", 0}, before = {"", 0};

    while (rf_span_next(&rest, "\n", &line)) {
        if (memmem(line.at, line.length, "sbatch: rankfit: ", strlen("sbatch: rankfit: ")))
            continue;
        if (!memmem(line.at, line.length, "error: rankfit: ", strlen("error: rankfit: "))) {
            before = last;
            last = line;
        } else if (!ours.at) {
            ours = line;
        }
    }
    if (!strstr(last.at, "allocation failure: ") && !strstr(last.at, "submission failed: "))
        before.length = 0;
    else if (!strstr(last.at, strerror(EINVAL)))
        ours.at = NULL;
    if (ours.at)
        rf_message_set(error, "Slurm says: %.*s", (int)ours.length, ours.at);
    else
        rf_message_set(error, "Slurm says: %.*s%s%.*s", (int)last.length, last.at,
                       before.length ? "; " : "", (int)before.length, before.at);
}

char *rf_query_finish(struct rf_query query, struct rf_message *error)
{
    struct rf_message unwanted;
    char *text;
    int status;

    error = error ? error : &unwanted;
    query.capture.most_seconds = query.patience;
    text = rf_capture_finish(query.capture, &status);
    if (!text && errno == ETIMEDOUT)
        rf_message_set(error, "no answer within %u s", query.patience);
    else if (!text)
        rf_message_set(error, "cannot start Slurm's commands: %s; are they on PATH?",
                       strerror(errno));
    if (!text || status == 0)
        return text;
    read_complaint(text, error);
    free(text);
    return NULL;
}

/* The line is such as "slurm-wlm 22.05.8". */
uint32_t rf_slurm_release(void)
{
    char *text = rf_query_finish(RF_SCONTROL("--version"), NULL);
    const char *number = text ? strrchr(text, ' ') : NULL;
    struct rf_span rest = rf_span_of(number ? number + 1 : NULL), part;
    uint32_t year = 0, month = 0;

    if (rf_span_next(&rest, ".", &part) && rf_span_to_count(part, 99, &year) &&
        rf_span_next(&rest, ".", &part))
        rf_span_to_count(part, 99, &month);
    free(text);
    return year * 100 + month;
}

struct rf_span rf_entry_field(struct rf_span entry, const char *key)
{
    struct rf_span word;

    while (rf_span_next(&entry, " \n", &word))
        if (rf_span_skip(&word, key) && rf_span_skip(&word, "="))
            return rf_span_is(word, "(null)") ? rf_span_of(NULL) : word;
    return rf_span_of(NULL);
}

char *rf_entry_copy(struct rf_span entry, const char *key)
{
    struct rf_span value = rf_entry_field(entry, key);

    return rf_format("%.*s", (int)value.length, value.at ? value.at : "");
}

uint32_t rf_entry_count(struct rf_span entry, const char *key)
{
    uint32_t count = 0;

    rf_span_to_count(rf_entry_field(entry, key), UINT32_MAX, &count);
    return count;
}

struct rf_span rf_config_value(const char *config, const char *key)
{
    struct rf_span rest = rf_span_of(config), line, name;

    while (rf_span_next(&rest, "\n", &line))
        if (rf_span_next(&line, "=", &name) && rf_span_is(rf_span_trim(name), key) &&
            !rf_span_is(rf_span_trim(line), "(null)"))
            return rf_span_trim(line);
    return rf_span_of("");
}

double rf_duration_seconds(struct rf_span time)
{
    struct rf_span rest = time, part;
    uint32_t days = 0, number;
    double seconds = 0;

    if (rf_span_next(&rest, "-", &part) && rest.at && rf_span_to_count(part, UINT32_MAX, &days))
        time = rest;
    while (rf_span_next(&time, ":", &part) && rf_span_to_count(part, 59, &number))
        seconds = seconds * 60 + number;
    return seconds + days * 86400.0;
}

bool rf_partition_is_exclusive(struct rf_span entry)
{
    struct rf_span exclusive = rf_entry_field(entry, "Exclusive"); /* from 26.05 */

    return rf_span_is(exclusive, "NODE") || rf_span_is(exclusive, "TOPO") ||
           rf_span_is(rf_entry_field(entry, "OverSubscribe"), "EXCLUSIVE");
}

uint32_t rf_node_cpus_per_core(struct rf_span entry)
{
    uint32_t cores = rf_entry_count(entry, "Sockets") * rf_entry_count(entry, "CoresPerSocket");
    uint32_t threads = rf_max(rf_entry_count(entry, "ThreadsPerCore"), 1);

    return cores == rf_entry_count(entry, "CPUTot") ? 1 : threads;
}
