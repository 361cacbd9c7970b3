/* A request to stop, such as a signal, reaches the ranks at different times. It only sets a flag,
 * and an all-reduce of the flags makes all ranks see it at the same step. */
#include <signal.h>
#include <stdatomic.h>

#include "error.h"
#include "one_value.h"

static atomic_bool requested;

void rankfit_request_stop(void)
{
    atomic_store(&requested, true);
}

static void on_signal(int signal_number)
{
    (void)signal_number;
    atomic_store(&requested, true);
}

/* A handler that returns from one of these meets the same fault again. */
static bool is_fault(int signal_number)
{
    return signal_number == SIGSEGV || signal_number == SIGBUS || signal_number == SIGILL ||
           signal_number == SIGFPE;
}

rankfit_status rankfit_stop_on_signal(int signal_number)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    sigemptyset(&action.sa_mask);
    if (is_fault(signal_number) || sigaction(signal_number, &action, NULL) != 0)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "signal %d cannot request a stop; give one such as SIGTERM or SIGUSR1",
                         signal_number);
    return RANKFIT_OK;
}

rankfit_status rankfit_should_stop(rankfit_group *group, rankfit_stream stream, bool *stop)
{
    int32_t any = atomic_load(&requested);
    rankfit_status status;

    if (!stop)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_should_stop: `stop` is NULL");
    status = all_reduce_one(group, &any, RANKFIT_INT32, RANKFIT_MAX, stream);
    *stop = !status && any;
    return status;
}
