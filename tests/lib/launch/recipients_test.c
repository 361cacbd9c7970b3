/* A rank's processes in states that last too briefly for a test to meet them in a real rank. */
#include <stdlib.h>

#include "lib/base/child.h"
#include "lib/launch/recipients.h"
#include "tests/planner/support/suite.h"

/* Until its child has run a program, dash blocks all signals in both, and they share its traps. */
START_TEST(a_shell_that_is_starting_a_program_gets_the_signal_that_it_traps)
{
    pid_t shell = rf_child_start(
        &(struct rf_child){(char *[]){"sh", "-c", "kill -STOP $$", NULL}, .death_signal = SIGKILL});
    pid_t child = rf_child_start(
        &(struct rf_child){(char *[]){"sh", "-c", "kill -STOP $$", NULL}, .death_signal = SIGKILL});
    struct rf_descendant processes[] = {
        {shell, .caught = rf_signal_bit(SIGUSR1), .blocked = UINT64_MAX},
        {child, shell, .caught = rf_signal_bit(SIGUSR1), .blocked = UINT64_MAX}};
    struct rf_recipients found =
        rf_recipients_among(&(struct rf_descendants){processes, 2}, SIGUSR1);

    ck_assert(found.count > 0 && found.items[0].pid == shell);
    free(found.items);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_shell_that_is_starting_a_program_gets_the_signal_that_it_traps);
}
