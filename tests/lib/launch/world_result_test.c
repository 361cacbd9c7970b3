/* From what srun and the forwarders say, through a world's result, to a try's outcome. */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/launch/rank_event.h"
#include "lib/search/outcome.h"
#include "lib/slurm/srun.h"
#include "tests/planner/support/suite.h"

static const struct {
    const char *line;
    int first_task; /* -1 for a line that is no news */
    int status;
    bool several, out_of_memory;
} messages[] = {
    {"srun: error: n1: task 1: Killed\n", 1, SIGKILL, false, false},
    {"srun: error: n[1-2]: tasks 2-3,7: Exited with exit code 7\n", 2, W_EXITCODE(7, 0), true,
     false},
    {"srun: error: n1: task 0: Segmentation fault (core dumped)\n", 0, SIGSEGV, false, false},
    {"srun: error: n1: task 0: Terminated\n", 0, SIGTERM, false, false},
    {"srun: error: n1: task 3: Out Of Memory\n", 3, SIGKILL, false, true},
    {"srun: error: task 0 launch failed: Slurmd could not execve job\n", .first_task = -1},
    {"srun: n1: task 0: Killed\n", .first_task = -1},
    {"srun: error: n1: task", .first_task = -1},
};

START_TEST(srun_s_messages_become_values)
{
    struct rf_srun_news news;
    bool is_news = rf_srun_read_message(rf_span_of(messages[_i].line), &news);

    ck_assert_int_eq(is_news ? (int)news.first_task : -1, messages[_i].first_task);
    ck_assert(!is_news ||
              (news.status == messages[_i].status && news.several == messages[_i].several &&
               news.out_of_memory == messages[_i].out_of_memory));
}
END_TEST

START_TEST(an_event_comes_out_of_another_rank_s_unfinished_line)
{
    struct rf_rank_event event, sent = {RF_RANK_FAILED, 3, 4, 5, SIGKILL, 1, {"a b"}};
    char buffer[100] = "50%";
    struct rf_span line;
    int ends[2];

    ck_assert_int_eq(pipe(ends), 0);
    rf_rank_event_send(ends[1], &sent);
    ck_assert_int_gt(read(ends[0], buffer + 3, sizeof(buffer) - 4), 0);
    line = rf_span_of(buffer);
    ck_assert(rf_rank_event_take(&line, &event) && rf_span_is(line, "50%"));
    ck_assert(event.type == RF_RANK_FAILED && event.rank == 3 && event.forwarder == 4);
    ck_assert(event.step_id == 5 && event.status == SIGKILL && event.memory_kill);
    ck_assert_str_eq(event.text.text, "a b");
    line = rf_span_of("\036rankfit is a word\n");
    ck_assert(!rf_rank_event_take(&line, &event) && line.length == strlen(line.at));
}
END_TEST

static const struct {
    struct rf_world_result result;
    const char *printed;
    enum rf_ending ending;
    const char *reason; /* how the outcome's reason begins */
} endings[] = {
    {{.has_rank = true, .rank = 1, .status = SIGKILL},
     "",
     RF_ENDED_LOST,
     "rank 1 was ended by signal 9 (Killed)"},
    {{.has_rank = true, .status = SIGKILL, .node_lacked_memory = true},
     "",
     RF_ENDED_FAILED,
     "rank 0 was ended by signal 9 (Killed), and the kernel killed some process on its node"},
    {{.has_rank = true, .status = SIGSEGV}, "", RF_ENDED_FAILED, "rank 0 was ended by signal 11"},
    {{.has_rank = true, .status = W_EXITCODE(1, 0)},
     "OSError: [Errno 122] Disk quota exceeded",
     RF_ENDED_LOST,
     "a disk was full (rank 0 exited with status 1)"},
    {{.is_step = true, .has_rank = true, .ranks = "0-3", .status = SIGTERM},
     "",
     RF_ENDED_LOST,
     "ranks 0-3 ended (Terminated)"},
    {{.starter = "mpiexec", .status = W_EXITCODE(143, 0)},
     "",
     RF_ENDED_LOST,
     "mpiexec exited with status 143"},
    {{.has_rank = true, .status = W_EXITCODE(137, 0), .out_of_memory = true},
     "",
     RF_ENDED_FAILED,
     "it ran out of memory (rank 0 exited with status 137)"},
    {{.is_step = true, .has_rank = true, .out_of_memory = true, .slurm_saw_memory_kill = true},
     "",
     RF_ENDED_FAILED,
     "it ran out of memory (rank 0 ended (Out Of Memory))"},
    {{.has_rank = true, .status = W_EXITCODE(1, 0)},
     "std::bad_alloc",
     RF_ENDED_FAILED,
     "it ran out of memory"},
    {{.start_error = {"it could not start"}, .is_machine_at_fault = true},
     "Cannot allocate memory",
     RF_ENDED_LOST,
     "it could not start"},
    {{.lost_nodes = "n2"}, "MemoryError", RF_ENDED_LOST, "it lost the node n2"},
    {{.has_rank = true, .status = SIGKILL, .forwarder_killed = true},
     "",
     RF_ENDED_LOST,
     RF_KILLED_REASON},
};

START_TEST(a_result_decides_the_outcome)
{
    struct rf_outcome outcome;

    rf_outcome_explain(&endings[_i].result, endings[_i].printed, &outcome);
    ck_assert_int_eq(outcome.ending, endings[_i].ending);
    outcome.reason.text[strlen(endings[_i].reason)] = '\0';
    ck_assert_str_eq(outcome.reason.text, endings[_i].reason);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, srun_s_messages_become_values, messages);
    tcase_add_test(tests, an_event_comes_out_of_another_rank_s_unfinished_line);
    ADD_TABLE(tests, a_result_decides_the_outcome, endings);
}
