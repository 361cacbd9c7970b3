#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/read_file.h"
#include "tests/planner/support/suite.h"

static char folder[4096];
static size_t size;

static void enter_folder(void)
{
    const char *parent = getenv("TMPDIR");

    snprintf(folder, sizeof(folder), "%s/read-file-XXXXXX", parent ? parent : P_tmpdir);
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void remove_folder(void)
{
    ck_assert(chdir("/") == 0 && rf_tree_remove(folder));
}

/* Around the sizes at which the buffer grows. */
static const size_t sizes[] = {0, 1, 4095, 4096, 4097, 12288, 100000};

START_TEST(a_file_is_read_up_to_its_bound_and_refused_beyond)
{
    static char bytes[100001];
    size_t length = sizes[_i];
    struct rf_message error;
    char *text;

    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)(i % 251);
    bytes[length] = '\0';
    ck_assert(rf_file_replace("file", bytes, length, &error));
    for (size_t spare = 0; spare < 20000; spare += 9999) {
        text = rf_read_whole("file", RF_REGULAR_FILE, length + spare, &size);
        ck_assert(text && size == length && memcmp(text, bytes, length + 1) == 0);
        free(text);
    }
    ck_assert(rf_file_replace("file", bytes, length + 1, &error));
    ck_assert(!rf_read_whole("file", RF_REGULAR_FILE, length, &size) && errno == EFBIG);
}
END_TEST

START_TEST(only_what_the_type_allows_is_opened)
{
    struct rf_message error;
    char start[4];

    ck_assert(rf_file_replace("file", "abcdef", 6, &error));
    ck_assert(symlink("file", "link") == 0 && mkfifo("pipe", 0600) == 0);
    ck_assert(rf_open_to_read("pipe", RF_REGULAR_FILE) < 0 && errno == EINVAL);
    ck_assert(rf_open_to_read(".", RF_REGULAR_FILE) < 0 && errno == EISDIR);
    ck_assert(rf_open_to_read("link", RF_REGULAR_FILE_NO_LINK) < 0 && errno == EINVAL);
    ck_assert_uint_eq(rf_read_start("link", RF_REGULAR_FILE, start, sizeof(start)), 3);
    ck_assert_str_eq(start, "abc");
    ck_assert_uint_eq(rf_read_start("missing", RF_ANY_FILE, start, sizeof(start)), 0);
    ck_assert_str_eq(start, "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    ADD_TABLE(tests, a_file_is_read_up_to_its_bound_and_refused_beyond, sizes);
    tcase_add_test(tests, only_what_the_type_allows_is_opened);
}
