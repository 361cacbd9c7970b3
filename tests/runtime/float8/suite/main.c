/* The float8 suite. On MPI it tests the CPU, and on NCCL the CUDA kernels. */
#include <dlfcn.h>

#include "steps.h"

int main(int argc, char **argv)
{
    const struct test_case *lists[8] = {CAST_CASES,  SCALING_CASES,  RANK_CASES,
                                        STATE_CASES, ARGUMENT_CASES, LIST_CASES};

    if (dlsym(RTLD_DEFAULT, "standin_hold_stream"))
        lists[6] = STANDIN_CASES;
    return run_cases(lists, argc, argv);
}
