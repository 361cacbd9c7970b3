/* rankfit_should_stop() and rankfit_write_result() on every rank of a world, on either backend. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/rank.h"

static void bad_arguments_are_refused(rankfit_group *world)
{
    static const int UNFIT[] = {0, -1, 1000, SIGKILL, SIGSTOP, SIGSEGV};
    bool stop = true;

    for (size_t i = 0; i < COUNT_OF(UNFIT); i++)
        FAILS(rankfit_stop_on_signal(UNFIT[i]), RANKFIT_ERROR_ARGUMENT, "such as SIGTERM");
    FAILS(rankfit_should_stop(world, NULL, NULL), RANKFIT_ERROR_ARGUMENT, "`stop` is NULL");
    EQUAL(rankfit_should_stop(NULL, NULL, &stop), RANKFIT_ERROR_NOT_MEMBER);
    CHECK(!stop);
    check_group_works(world);
}

static void a_signal_to_one_rank_stops_all_at_the_same_step(rankfit_group *world)
{
    bool last = rankfit_group_rank(world) == rankfit_group_size(world) - 1;
    uint64_t transfers;
    rankfit_group *waiting = copy_of(world, "waiting");
    int delay = on_gpu(world);

    OK(rankfit_stop_on_signal(SIGUSR1));
    transfers = stats_of(world).transfers;
    for (int step = 0; step < 10; step++) {
        bool stop;

        if (last && step == 6)
            EQUAL(raise(SIGUSR1), 0);
        OK(rankfit_should_stop(world, NULL, &stop));
        EQUAL(stop, step >= 6 + delay);
        OK(rankfit_should_stop_now(waiting, NULL, &stop));
        EQUAL(stop, step >= 6);
    }
    /* On a GPU nothing more is queued once they have agreed. */
    EQUAL(stats_of(world).transfers - transfers, delay ? 7 : 10);
}

/* The question is still on its way when the group is closed, or fails. */
static void an_open_question_is_dropped(rankfit_group *world)
{
    rankfit_group *closed = copy_of(world, "closed"), *aborted = copy_of(world, "aborted");
    bool stop;

    OK(rankfit_should_stop(closed, NULL, &stop));
    rankfit_group_destroy(closed);
    OK(rankfit_should_stop(aborted, NULL, &stop));
    check_group_works(world);
    rankfit_group_abort(aborted);
    FAILS(rankfit_should_stop(aborted, NULL, &stop), RANKFIT_ERROR_GROUP_FAILED, "gave up");
    CHECK(!stop);
}

static void check_text_and_remove(const char *path, const char *expected)
{
    char text[256] = {0};
    FILE *file = fopen(path, "r");

    CHECK(file && fread(text, 1, sizeof(text) - 1, file) > 0 && fclose(file) == 0);
    if (strcmp(text, expected) != 0)
        FAIL("the result is %s", text);
    EQUAL(unlink(path), 0);
}

static void a_result_is_one_whole_file(rankfit_group *world)
{
    static const struct rankfit_metric METRICS[] = {
        {"loss", 0.25}, {"a\"b\n", 256}, {"c", NAN}, {"d", -INFINITY}, {"loss", 1}, {"paused", 1},
    };
    char folder[] = "/tmp/rankfit-result-XXXXXX", path[64];

    (void)world;
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/result", folder);
    unsetenv("RANKFIT_RESULT");
    unsetenv("WORLD_SIZE"); /* Each rank has a folder of its own here. */
    OK(rankfit_write_result(METRICS, 1, false));

    setenv("RANKFIT_RESULT", path, 1);
    FAILS(rankfit_write_result(METRICS, 5, false), RANKFIT_ERROR_ARGUMENT, "named 'loss'");
    FAILS(rankfit_write_result(METRICS + 5, 1, false), RANKFIT_ERROR_ARGUMENT, "rename");
    FAILS(rankfit_write_result(NULL, 1, false), RANKFIT_ERROR_ARGUMENT, "is NULL");
    CHECK(access(path, F_OK) != 0);
    OK(rankfit_write_result(METRICS, 4, false));
    check_text_and_remove(
        path, "{\"loss\": 0.25, \"a\\u0022b\\u000a\": 256, \"c\": NaN, \"d\": -Infinity}\n");
    OK(rankfit_write_result(METRICS, 1, true));
    check_text_and_remove(path, "{\"paused\": true, \"loss\": 0.25}\n");
    EQUAL(rmdir(folder), 0); /* so no draft is left */
    FAILS(rankfit_write_result(NULL, 0, true), RANKFIT_ERROR_SETUP, "No such file");
}

static void a_result_is_the_mean_over_the_ranks(rankfit_group *world)
{
    struct rankfit_metric metrics[] = {{"loss", 9}, {"batch", 0.1}, {"only", 5}};
    char folder[] = "/tmp/rankfit-result-XXXXXX", path[64], parts[80], long_name[513] = "";

    (void)world;
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/result", folder);
    snprintf(parts, sizeof(parts), "%s.ranks", path);
    setenv("RANKFIT_RESULT", path, 1);
    FAILS(rankfit_write_rank_result(0, metrics, 1, -1), RANKFIT_ERROR_ARGUMENT, "weight -1");
    FAILS(rankfit_write_rank_result(0, metrics, 1, NAN), RANKFIT_ERROR_ARGUMENT, "from 0 up");
    memset(long_name, 'x', sizeof(long_name) - 1);
    FAILS(rankfit_write_rank_result(0, &(struct rankfit_metric){long_name, 1}, 1, 1),
          RANKFIT_ERROR_ARGUMENT, "at most 511 bytes");
    OK(rankfit_write_rank_result(2, metrics, 3, 1));
    CHECK(access(path, F_OK) != 0); /* Rank 0 may still be saving. */
    metrics[0].value = 1;
    OK(rankfit_write_rank_result(0, metrics, 2, 3));
    check_text_and_remove(path, "{\"batch\": 0.10000000000000001, \"loss\": 3, \"only\": 5}\n");
    metrics[0].value = NAN;
    OK(rankfit_write_rank_result(1, metrics, 1, 0)); /* Its shard is empty. */
    metrics[0].value = 5;
    OK(rankfit_write_rank_result(2, metrics, 1, 1)); /* This replaces its 9. */
    check_text_and_remove(path, "{\"batch\": 0.10000000000000001, \"loss\": 2, \"only\": 5}\n");
    EQUAL(unlink(parts), 0);

    setenv("WORLD_SIZE", "2", 1);
    setenv("RANK", "1", 1);
    OK(rankfit_write_result(metrics, 1, false));
    check_text_and_remove(path, "{\"loss\": 5}\n");
    setenv("RANK", "0", 1);
    metrics[0].value = 2;
    OK(rankfit_write_result(metrics, 1, false));
    check_text_and_remove(path, "{\"loss\": 3.5}\n");
    unsetenv("WORLD_SIZE");
    unsetenv("RANK");
    EQUAL(unlink(parts), 0);
    EQUAL(rmdir(folder), 0);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"arguments", bad_arguments_are_refused},
        {"open-question", an_open_question_is_dropped},
        {"signal", a_signal_to_one_rank_stops_all_at_the_same_step},
        {"result", a_result_is_one_whole_file},
        {"mean", a_result_is_the_mean_over_the_ranks},
        {0},
    };

    return run_cases((const struct test_case *[]){cases, NULL}, argc, argv);
}
