/* What takes days, or several monitors: the figures are made up, and go through the real writer and
 * reader. */
#include <sys/stat.h>

#include "agent/monitor/ending.h"
#include "agent/monitor/record.h"
#include "lib/base/allocate.h"
#include "lib/base/files.h"
#include "lib/records/records.h"
#include "tests/planner/support/suite.h"

#define WEEK (7 * 86400.0)

static char folder[] = "/tmp/rankfit-test-XXXXXX";
static struct rf_measured_node node;
static struct rf_process_tree tree;
static struct rf_task_record record;
static struct rf_records records;

static void add_group(double start)
{
    *RF_APPEND(tree.groups, tree.group_count) = (struct rf_group){.place.world_size = 1,
                                                                  .start = start,
                                                                  .end = start,
                                                                  .is_alive = true,
                                                                  .status = RF_NO_STATUS};
}

static void begin(enum rf_role role)
{
    node.suspension.freezes = -1;
    add_group(0);
    record.has_step = true;
    rf_task_record_open(&record, mkdtemp(folder), &(struct rf_monitor_settings){.role = role},
                        &tree);
}

/* The task and the latest rank have used one CPU all their lives. */
static void write_at(double time)
{
    struct rf_group *latest = &tree.groups[tree.group_count - 1];

    tree.sampled = tree.groups[0].end = latest->end = time;
    latest->usage.own.cpu = time - latest->start;
    rf_task_record_write(&record, &tree, &node, false);
}

/* Returns the size of the record. */
static off_t read_back(void)
{
    struct stat status = {0};

    stat(record.writer.file.path, &status);
    rf_records_read_launch(&records, folder);
    rf_records_finish(&records);
    rf_tree_remove(folder);
    ck_assert_uint_eq(records.warnings.count, 0);
    return status.st_size;
}

START_TEST(a_week_is_small_and_has_the_newest_figures)
{
    const struct rf_rank_record *rank;
    double time = 0;

    begin(RF_ROLE_RANK);
    while (time < WEEK)
        write_at(time += fmin(fmax(time / 10, 0.25), 300));
    ck_assert_int_lt(read_back(), 60000);
    rank = &records.worlds[0].ranks[0];
    ck_assert(rank->is_open);
    ck_assert_double_eq_tol(rank->usage.own.cpu, time, 0.01);
}
END_TEST

START_TEST(a_thousand_ranks_in_turn_take_little_each)
{
    double time = 0;

    begin(RF_ROLE_SCRIPT);
    for (int i = 0; i < 1000; i++) {
        add_group(time);
        for (int sample = 0; sample < 9; sample++)
            write_at(time += 20);
        tree.groups[tree.group_count - 1].is_alive = false;
        tree.groups[tree.group_count - 1].status = (i % 2) << 8;
        write_at(time += 20);
    }
    ck_assert_int_lt(read_back(), 2000000);
    ck_assert_uint_eq(records.world_count, 1000);
    for (size_t i = 0; i < records.world_count; i++)
        EXPECT(records.worlds[i].ranks[0].usage.own.cpu == 200 &&
                   records.worlds[i].ranks[0].ending.status == i % 2,
               "rank %zu has lost its end", i);
}
END_TEST

START_TEST(a_week_of_gang_scheduling_keeps_its_seconds_in_few_lines)
{
    begin(RF_ROLE_RANK);
    for (int minute = 1; minute <= WEEK / 60; minute++) {
        node.suspension.looked = minute * 60 - 30;
        node.suspension.was_stopped = true;
        rf_suspension_look(&node.suspension, minute * 60, false, false);
        if (minute % 100 == 0 || minute == WEEK / 60)
            write_at(minute * 60);
    }
    ck_assert_int_lt(read_back(), 60000);
    ck_assert_double_eq_tol(records.worlds[0].ranks[0].paused, WEEK / 2, 1);
}
END_TEST

START_TEST(a_gap_is_a_pause_only_after_slurm_has_stopped_the_task)
{
    struct rf_suspension suspension = {.freezes = -1};

    rf_suspension_look(&suspension, 100, false, false);
    ck_assert(suspension.seconds == 0);
    rf_suspension_look(&suspension, 100.5, false, true);
    rf_suspension_look(&suspension, 101, false, true);
    ck_assert(suspension.seconds == 0);
    rf_suspension_look(&suspension, 121, false, false);
    ck_assert(suspension.seconds == 20 && suspension.pauses.count == 1);
    free(suspension.pauses.items);
}
END_TEST

/* A monitor of its own, which saw a GPU that was half busy and drew 100 W. */
static void put_gpu(const char *uuid, int from, int until, int shared_seconds)
{
    int seconds = until - from;
    FILE *file = fopen(rf_path_of("%s/monitor-%s-%d.jsonl", folder, uuid, from).text, "w");

    fprintf(file,
            "{\"format\":1,\"type\":\"monitor\",\"node\":\"a\"}\n"
            "{\"type\":\"gpu\",\"uuid\":\"%s\",\"from\":%d,\"time\":%d,\"seconds\":%d,"
            "\"busy_seconds\":%d,\"joules\":%d,\"shared_seconds\":%d}\n",
            uuid, from, until, seconds, seconds / 2, seconds * 100, shared_seconds);
    ck_assert_int_eq(fclose(file), 0);
}

START_TEST(each_second_of_a_gpu_counts_once)
{
    ck_assert(mkdtemp(folder));
    put_gpu("a", 0, 1000, 5);
    put_gpu("a", 100, 900, 5);
    put_gpu("b", 0, 100, 0);
    put_gpu("b", 50, 150, 0);
    put_gpu("b", 200, 250, 0);
    put_gpu("c", 0, 100, 5);
    read_back();
    ck_assert_uint_eq(records.device_count, 3);
    ck_assert(records.devices[0].seconds == 1000 && records.devices[0].joules == 100000);
    ck_assert(records.devices[1].busy_seconds == 100 && records.devices[1].joules == 20000);
    ck_assert(records.devices[2].is_shared && isnan(records.devices[2].joules));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_week_is_small_and_has_the_newest_figures);
    tcase_add_test(tests, a_thousand_ranks_in_turn_take_little_each);
    tcase_add_test(tests, a_week_of_gang_scheduling_keeps_its_seconds_in_few_lines);
    tcase_add_test(tests, a_gap_is_a_pause_only_after_slurm_has_stopped_the_task);
    tcase_add_test(tests, each_second_of_a_gpu_counts_once);
}
