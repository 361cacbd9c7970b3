/* A request to stop, such as a signal, reaches the ranks at different times. It only sets a flag,
 * and an all-reduce of the flags makes all ranks see it at the same step. On a GPU that
 * all-reduce is queued behind the step, so its result is read a call later, when the GPU has the
 * next step to work on. */
#include <signal.h>
#include <stdatomic.h>

#include "checks.h"
#include "one_value.h"
#include "staging.h"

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

rankfit_status rankfit_should_stop_now(rankfit_group *group, rankfit_stream stream, bool *stop)
{
    int32_t any = atomic_load(&requested);
    rankfit_status status;

    if (!stop)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_should_stop: `stop` is NULL");
    status = all_reduce_one(group, &any, RANKFIT_INT32, RANKFIT_MAX, stream);
    *stop = !status && any;
    if (*stop)
        group->stops = true;
    return status;
}

/* Takes the result of the previous call's all-reduce, if there was one. */
static rankfit_status collect_answer(rankfit_group *group)
{
    rankfit_work *work = group->stop_work;
    rankfit_status status = rankfit_wait(work);

    group->stop_work = NULL;
    if (work && !status && *(const int32_t *)group->stop_staging.host)
        group->stops = true;
    return status;
}

rankfit_status rankfit_should_stop(rankfit_group *group, rankfit_stream stream, bool *stop)
{
    int32_t mine = atomic_load(&requested);
    rankfit_status status;
    struct call call;

    if (!stop || rankfit_group_device(group) == NO_DEVICE || group->alone)
        return rankfit_should_stop_now(group, stream, stop);
    *stop = false;
    status = prepare_one(group, &mine, RANKFIT_INT32, RANKFIT_MAX, stream, &call);
    if (status)
        return conclude_call(group, &call, status);
    /* The error of asynchronous work already names its call. */
    status = collect_answer(group);
    if (status)
        return status;
    if (!group->stops)
        status = staging_run(group, &group->stop_staging, &call, &group->stop_work);
    *stop = group->stops;
    return conclude_call(group, &call, status);
}
