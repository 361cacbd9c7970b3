#include <stdio.h>

#include "faults.h"

int main(int argc, char **argv)
{
    const struct test_case *lists[5] = {PEER_CASES, MISMATCH_CASES, WAITING_CASES};

#ifdef HAVE_CUDA
    lists[3] = GPU_CASES;
#endif
    if (argc == 2)
        return run_cases(lists, argc, argv);
    fputs("usage: faults CASE\n", stderr);
    return 2;
}
