/* A rank's processes in states that last too briefly for a test to meet them in a real rank. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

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

/* Returns the wrapper, whose child waits for a signal. The wrapper ends after `microseconds`. */
static pid_t start_dying_wrapper(useconds_t microseconds, pid_t *trainer)
{
    int ends[2];
    pid_t wrapper;

    ck_assert(pipe(ends) == 0);
    wrapper = fork();
    if (wrapper == 0) {
        *trainer = fork();
        if (*trainer == 0)
            pause();
        (void)!write(ends[1], trainer, sizeof(*trainer));
        usleep(microseconds);
        _exit(0);
    }
    ck_assert(read(ends[0], trainer, sizeof(*trainer)) == sizeof(*trainer) && *trainer > 0);
    close(ends[0]);
    close(ends[1]);
    return wrapper;
}

START_TEST(a_trainer_is_found_while_its_wrapper_dies)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (useconds_t delay = 0; delay < 300; delay++) {
        pid_t trainer, wrapper = start_dying_wrapper(delay, &trainer);
        struct rf_descendants all = rf_descendants_of(getpid());
        size_t found = 0;

        kill(trainer, SIGKILL);
        waitpid(wrapper, NULL, 0);
        waitpid(trainer, NULL, 0);
        for (size_t i = 0; i < all.count; i++)
            found += all.items[i].pid == trainer;
        ck_assert_uint_eq(found, 1);
        free(all.items);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_shell_that_is_starting_a_program_gets_the_signal_that_it_traps);
    tcase_add_test(tests, a_trainer_is_found_while_its_wrapper_dies);
}
