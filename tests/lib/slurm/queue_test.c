/* Which of Slurm's reasons mean that a job is too large. The test clusters have no accounting, and
 * so no QOS. */
#include <stdio.h>

#include "lib/slurm/batch.h"
#include "tests/planner/support/suite.h"

static const struct {
    const char *reason;
    bool alone, beside_another;
} reasons[] = {
    {"QOSMaxGRESPerJob", true, true},
    {"QOSMaxGRESPerNode", true, true},
    {"QOSMaxNodePerJobLimit", true, true},
    {"AssocMaxGRESPerJob", true, true},
    {"QOSMaxGRESPerUser", true, false},
    {"QOSMaxJobsPerUserLimit", false, false},
    {"QOSMaxWallDurationPerJobLimit", false, false},
    {"QOSGrpGRES", false, false},
};

START_TEST(a_limit_is_named_and_judged)
{
    const char *reason = reasons[_i].reason;

    for (int runs = 0; runs < 2; runs++) {
        char queue[200];

        snprintf(queue, sizeof(queue), "17 %s a\tPriority\n7 PENDING b\t%s\n",
                 runs ? "RUNNING" : "PENDING", reason);
        ck_assert_str_eq(rf_queue_reason(queue, 7).text, reason);
        ck_assert_str_eq(rf_queue_reason(queue, 17).text, "");
        ck_assert(rf_queue_reason_is_size(queue, reason) ==
                  (runs ? reasons[_i].beside_another : reasons[_i].alone));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, a_limit_is_named_and_judged, reasons);
}
