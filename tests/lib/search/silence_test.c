/* The default limits on silence, under a clock that the test moves. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/search/folder.h"
#include "lib/search/silence.h"
#include "tests/planner/support/suite.h"

static const struct {
    const char *result;
    enum rf_standstill standstill;
    int earliest, latest;
} stalls[] = {
    {"{\"loss\": 1}", RF_HANGS_AFTER_RESULT, 30, 60},
    {"{\"loss\": ", RF_HANGS, 7200, 7260},
    {NULL, RF_HANGS, 7200, 10800},
};

static void write_file(const char *path, const char *text)
{
    struct rf_message error;

    EXPECT(rf_file_replace(path, text, strlen(text), &error), "%s", error.text);
}

START_TEST(a_result_counts_within_a_minute_and_a_hang_takes_hours)
{
    char folder[] = "/tmp/rankfit-silence-XXXXXX";
    struct rf_path file = rf_path_of("%s/s.yaml", mkdtemp(folder));
    struct rf_silence silence = {0};
    enum rf_standstill standstill = RF_MOVES;
    struct rf_search *search;
    struct rf_message error;
    int now = 0;

    write_file(file.text,
               "{command: x, objective: {metric: loss, mode: min}, grid: {-a: 1},"
               "algorithm: {rungs: 1, resume: false}, resources: {strategy: single_gpu}}");
    search = rf_search_create(folder, rf_definition_read(file.text, &error));
    ck_assert(rf_folder_make(rf_try_path(search, search->attempts, "").text, &error));
    if (stalls[_i].result)
        write_file(rf_try_path(search, search->attempts, RF_RESULT).text, stalls[_i].result);
    ck_assert(dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO) >= 0); /* It stands for the log. */
    while (!standstill && now < stalls[_i].latest)
        standstill = rf_silence_check(&silence, search, search->attempts, NULL, ++now);
    rf_tree_remove(folder);
    rf_search_destroy(search);
    ck_assert_int_eq(standstill, stalls[_i].standstill);
    ck_assert_int_ge(now, stalls[_i].earliest);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, a_result_counts_within_a_minute_and_a_hang_takes_hours, stalls);
}
