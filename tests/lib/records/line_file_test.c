/* A record's tail is replaced by each flush, and its kept lines are not. */
#include <line_file.h>
#include <stdlib.h>

#include "lib/base/files.h"
#include "lib/records/record_file.h"
#include "tests/planner/support/suite.h"

static char folder[] = "/tmp/rankfit-test-XXXXXX";
static struct line_file file;

/* Each letter is a line's type. */
static void add_lines(const char *types)
{
    for (; *types; types++)
        line_file_begin(&file, (char[]){*types, '\0'});
}

static void expect_lines(const char *types)
{
    struct rf_strings warnings = {0};
    struct rf_text found = RF_TEXT(16);
    struct rf_record_file lines;

    ck_assert(rf_record_file_open(&lines, folder, basename(file.path), &warnings));
    do
        rf_text_add(&found, "%s", rf_json_text(lines.line, "type"));
    while (rf_record_file_next(&lines));
    rf_record_file_close(&lines);
    ck_assert_str_eq(found.data, types);
    ck_assert_uint_eq(warnings.count, 0);
}

START_TEST(each_flush_replaces_the_tail_and_no_kept_line)
{
    static const struct {
        const char *added;
        bool (*flush)(struct line_file *file);
        const char *then;
    } steps[] = {
        {"a", line_file_flush_tail, "a"},    {"bcd", line_file_flush_tail, "abcd"},
        {"", line_file_flush, "abcd"},       {"e", line_file_flush_tail, "ae"},
        {"fg", line_file_flush_tail, "afg"}, {"h", line_file_flush, "ah"},
        {"i", line_file_flush_tail, "ahi"},
    };

    ck_assert(line_file_place(&file, mkdtemp(folder), "test"));
    for (size_t i = 0; i < RF_COUNT_OF(steps); i++) {
        add_lines(steps[i].added);
        ck_assert(steps[i].flush(&file));
        expect_lines(steps[i].then);
    }
    rf_tree_remove(folder);
    free(file.waiting);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_flush_replaces_the_tail_and_no_kept_line);
}
