#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/node/site_file.h"
#include "tests/planner/support/job.h"

#define WITH_OVERHEAD(cpus) TWO_NODES "OverheadCpus=" #cpus "\n"

static char folder[PATH_MAX];
static struct rf_site_file file;

static void enter_folder(void)
{
    const char *parent = getenv("TMPDIR");

    snprintf(folder, sizeof(folder), "%s/rankfit-test-XXXXXX", parent ? parent : P_tmpdir);
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    file = (struct rf_site_file){.path = "rankfit.conf"};
}

static void remove_folder(void)
{
    rf_site_file_clear(&file);
    remove("rankfit.conf");
    ck_assert(chdir("/") == 0 && rmdir(folder) == 0);
}

/* Pads the text with empty lines, up to `size`. */
static bool write_file(const char *path, const char *text, size_t size)
{
    FILE *out = fopen(path, "w");

    if (!out)
        return false;
    fputs(text, out);
    for (size_t length = strlen(text); length < size; length++)
        fputc('\n', out);
    return fclose(out) == 0;
}

static void expect_overhead(uint32_t cpus)
{
    const struct rf_site *site = rf_site_file_current(&file);

    EXPECT(site, "%s", file.error.text);
    ck_assert_uint_eq(site->partitions[0].overhead_cpus, cpus);
}

static void expect_no_file(void)
{
    const struct rf_site *site = rf_site_file_current(&file);

    EXPECT(site && file.is_absent, "%s", file.error.text);
    ck_assert_uint_eq(site->partition_count, 0);
    ck_assert_uint_eq(site->global.overhead_cpus, 1);
}

static void expect_error(const char *part)
{
    ck_assert_ptr_null(rf_site_file_current(&file));
    expect_within(file.error.text, part);
}

static const struct {
    const char *slurm_conf;
    const char *path;
} places[] = {
    {"/opt/my slurm/etc/slurm.conf", "/opt/my slurm/etc/rankfit.conf"},
    {"/cluster.conf", "/rankfit.conf"},
    {"slurm.conf", "rankfit.conf"},
};

START_TEST(the_file_lies_beside_slurm_conf)
{
    setenv("SLURM_CONF", places[_i].slurm_conf, 1);
    rf_site_file_locate(&file);
    ck_assert_str_eq(file.path, places[_i].path);
}
END_TEST

static const char *const no_places[] = {"", "/var/spool/slurmd/conf-cache/slurm.conf",
                                        "/run/slurm/conf/slurm.conf", "/proc/71/fd/3"};

START_TEST(an_empty_or_fetched_slurm_conf_is_like_none)
{
    struct rf_site_file unset;

    unsetenv("SLURM_CONF");
    rf_site_file_locate(&unset);
    setenv("SLURM_CONF", no_places[_i], 1);
    rf_site_file_locate(&file);
    ck_assert_str_eq(file.path, unset.path);
    expect_within(file.path, "/rankfit.conf");
}
END_TEST

START_TEST(every_change_shows_at_once)
{
    expect_no_file();
    for (int round = 0; round < 20; round++) {
        ck_assert(write_file(file.path, round % 2 ? WITH_OVERHEAD(3) : WITH_OVERHEAD(2), 0));
        expect_overhead(2 + round % 2);
    }
    ck_assert(write_file(file.path, "\n" WITH_OVERHEAD(x), 0));
    expect_error("rankfit.conf:2: OverheadCpus=x is not valid");
    ck_assert(write_file("new", WITH_OVERHEAD(4), 0) && rename("new", file.path) == 0);
    expect_overhead(4);
    ck_assert_int_eq(unlink(file.path), 0);
    expect_no_file();
    ck_assert_int_eq(symlink("nowhere", file.path), 0);
    expect_error("rankfit.conf: No such file");
}
END_TEST

START_TEST(an_old_file_is_read_again_only_when_it_changes)
{
    struct timespec times[2];

    ck_assert(write_file(file.path, WITH_OVERHEAD(2), 0));
    for (expect_overhead(2); !file.settled; expect_overhead(2))
        usleep(100000);
    file.site->partitions[0].overhead_cpus = 77; /* lost if the file is read */
    expect_overhead(77);

    /* The same size and dates, as cp -p and rsync leave them. */
    times[0] = file.seen.st_atim;
    times[1] = file.seen.st_mtim;
    ck_assert(write_file(file.path, WITH_OVERHEAD(3), 0));
    ck_assert_int_eq(utimensat(AT_FDCWD, file.path, times, 0), 0);
    expect_overhead(3);
}
END_TEST

START_TEST(utf16_in_either_byte_order_reads_as_the_clean_file)
{
    static const uint_least16_t units[] =
        u"\ufeff# \u00e9\U0001f680\r\nOnExcess=\u201creduce\u201d\r\n" TWO_NODES;
    struct rf_site *clean = site_of("\nOnExcess=reduce\n" TWO_NODES);
    FILE *out = fopen(file.path, "w");

    ck_assert_ptr_nonnull(out);
    for (const uint_least16_t *unit = units; *unit; unit++) {
        fputc(_i ? *unit >> 8 : *unit & 0xff, out);
        fputc(_i ? *unit & 0xff : *unit >> 8, out);
    }
    ck_assert_int_eq(fclose(out), 0);
    EXPECT(rf_site_file_current(&file), "%s", file.error.text);
    ck_assert_uint_eq(file.site->partition_count, 1);
    ck_assert_mem_eq(file.site->partitions, clean->partitions, sizeof(clean->partitions[0]));
    rf_site_destroy(clean);
}
END_TEST

START_TEST(a_folder_or_a_pipe_in_its_place_is_an_error_without_a_wait)
{
    ck_assert_int_eq(mkdir(file.path, 0700), 0);
    expect_error("rankfit.conf: Is a directory");
    ck_assert(rmdir(file.path) == 0 && mkfifo(file.path, 0600) == 0);
    expect_error("rankfit.conf");
}
END_TEST

START_TEST(the_limit_on_size_holds_for_a_file_and_a_pipe)
{
    bool too_large = _i % 2, is_pipe = _i / 2;
    size_t size = RF_MAX_SITE_BYTES + too_large;

    file.may_wait = is_pipe;
    if (is_pipe) {
        ck_assert_int_eq(mkfifo(file.path, 0600), 0);
        if (fork() == 0)
            _exit(!write_file(file.path, WITH_OVERHEAD(2), size));
    } else {
        ck_assert(write_file(file.path, WITH_OVERHEAD(2), size));
    }
    if (too_large)
        expect_error("is larger than 1048576 bytes");
    else
        expect_overhead(2);
    wait(NULL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    ADD_TABLE(tests, the_file_lies_beside_slurm_conf, places);
    ADD_TABLE(tests, an_empty_or_fetched_slurm_conf_is_like_none, no_places);
    tcase_add_test(tests, every_change_shows_at_once);
    tcase_add_test(tests, an_old_file_is_read_again_only_when_it_changes);
    tcase_add_loop_test(tests, utf16_in_either_byte_order_reads_as_the_clean_file, 0, 2);
    tcase_add_test(tests, a_folder_or_a_pipe_in_its_place_is_an_error_without_a_wait);
    tcase_add_loop_test(tests, the_limit_on_size_holds_for_a_file_and_a_pipe, 0, 4);
}
