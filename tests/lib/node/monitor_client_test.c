#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/node/monitor_client.h"
#include "tests/planner/support/suite.h"

/* Returns how many bytes a listener of this user's gets when the end of `user`'s task is reported.
 */
static ssize_t bytes_sent_for(uid_t user, bool *reported)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct rf_monitor monitor = {.user = user};
    struct rf_monitor_message message;
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);

    snprintf(monitor.name, sizeof(monitor.name), "rankfit-test-%d", (int)getpid());
    memcpy(address.sun_path + 1, monitor.name, strlen(monitor.name));
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
    ck_assert_int_eq(listen(listener, 1), 0);
    *reported = rf_monitor_report_end(&monitor, (struct rf_task_end){0}, 0);
    return read(accept(listener, NULL, NULL), &message, sizeof(message));
}

START_TEST(a_tasks_end_reaches_its_users_monitor)
{
    bool reported;

    ck_assert_int_eq(bytes_sent_for(geteuid(), &reported), sizeof(struct rf_monitor_message));
    ck_assert(reported);
}
END_TEST

START_TEST(another_user_who_has_taken_the_name_is_told_nothing_and_not_waited_for)
{
    bool reported;

    ck_assert_int_eq(bytes_sent_for(geteuid() + 1, &reported), 0);
    ck_assert(!reported);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_tasks_end_reaches_its_users_monitor);
    tcase_add_test(tests, another_user_who_has_taken_the_name_is_told_nothing_and_not_waited_for);
}
