/* A job's records, which for `rankfit report --all` are another user's: a part for each of the
 * files below. One more part stands for every file that the monitor reads in /proc. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "agent/monitor/identify.h"
#include "lib/node/procfs.h"
#include "lib/report/document.h"
#include "lib/report/html/page.h"
#include "lib/report/summary/summary.h"
#include "lib/report/terminal.h"
#include "tests/fuzz/input.h"

int __real_open64(const char *path, int flags, mode_t mode);
int __wrap_open64(const char *path, int flags, mode_t mode);

static const char *const files[] = {
    "job-a.jsonl",
    "end-a.jsonl",
    "step/launch-a.jsonl",
    "step/monitor-a.jsonl",
    "step/progress-a-1.jsonl",
    "step/progress-a-2.jsonl",
    "batch/monitor-a.jsonl",
    "grant-a.jsonl",
    RF_SUMMARY_FILE,
};
static const char *process_file;

int __wrap_open64(const char *path, int flags, mode_t mode)
{
    bool is_of_process = process_file && strncmp(path, "/proc/", strlen("/proc/")) == 0;

    return __real_open64(is_of_process ? process_file : path, flags, mode);
}

static void make_folder(const char *name)
{
    char path[4096];

    snprintf(path, sizeof(path), "%s/%s", scratch_folder(), name);
    mkdir(path, 0700);
}

RF_PRINTF(1) static void print_line(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

static void show(json_object *report)
{
    rf_report_write_text(report, stdout);
    rf_report_summary(report, NULL, print_line);
    rf_report_write_html(report, stdout);
    json_object_put(report);
}

static void read_records(void)
{
    struct rf_records records = {0};

    rf_records_read_job(&records, scratch_folder(), false);
    rf_records_finish(&records);
    if (records.allocation_count || records.world_count) {
        json_object *report = rf_report_of_records(&records);
        double duty = rf_json_number(report, "duty");

        REQUIRE(isnan(duty) || (duty >= 0 && duty <= 1.021));
        show(report);
    }
    rf_records_clear(&records);
}

/* A summary that says it is pruned stands for the records, so the views get whatever it holds. */
static void read_summary(void)
{
    json_object *report = rf_summary_report(scratch_folder());
    struct rf_summary summary;

    if (report)
        show(report);
    if (rf_summary_read(scratch_folder(), &summary)) {
        REQUIRE(summary.diagnosis && summary.ledger.total >= 0);
        rf_summary_clear(&summary);
    }
}

static void read_process(struct rf_span text)
{
    struct rf_process_status status;
    struct rf_rank_place place;
    double running, waiting;

    process_file = scratch_file("process", text);
    rf_proc_status(1, &status);
    rf_proc_schedule(1, 0, &running, &waiting);
    rf_proc_bytes_read(1, 0);
    rf_proc_proportional_bytes(1);
    rf_rank_place_of_process(1, &place);
    process_file = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rf_span input = input_start(data, size);

    make_folder("step");
    make_folder("batch");
    for (size_t i = 0; i < RF_COUNT_OF(files); i++)
        scratch_file(files[i], input_part(&input));
    read_records();
    read_summary();
    if (input.length)
        read_process(input);
    input_end();
    return 0;
}
