/* The conformance suite. It is the same on either backend, at any number of ranks up to 16. */
#include <stdlib.h>
#include <string.h>

#include "../support/rank.h"

extern const struct test_case COLLECTIVE_CASES[], GROUP_CASES[], BATCH_CASES[], ARGUMENT_CASES[],
    STREAM_CASES[];

int main(int argc, char **argv)
{
    const struct test_case *lists[6] = {COLLECTIVE_CASES, GROUP_CASES, BATCH_CASES, ARGUMENT_CASES};

#ifdef HAVE_CUDA
    const char *backend = getenv("RANKFIT_BACKEND");

    if (!backend || strcmp(backend, "nccl") == 0)
        lists[4] = STREAM_CASES;
#endif
    return run_cases(lists, argc, argv);
}
