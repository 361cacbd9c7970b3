#include "call_with_timeout.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

struct timed_call {
    void (*function)(void *);
    void *argument;
    atomic_int holders; /* the thread and the caller; the last to let go frees it */
};

bool start_thread(void *(*function)(void *), void *argument)
{
    sigset_t blocked;
    sigset_t previous;
    pthread_t thread;
    bool started;

    sigfillset(&blocked);
    /* A fault on the thread must still reach the program's crash handler. */
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    started = pthread_create(&thread, NULL, function, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

/* Returns true to the last holder. */
static bool release(struct timed_call *call)
{
    bool last = atomic_fetch_sub(&call->holders, 1) == 1;

    if (last)
        free(call);
    return last;
}

static void *call_thread(void *argument)
{
    struct timed_call *call = argument;

    call->function(call->argument);
    release(call);
    return NULL;
}

bool call_with_timeout(void (*function)(void *), void *argument, nanoseconds timeout)
{
    struct timed_call *call = malloc(sizeof(*call));
    nanoseconds start = clock_now();

    if (call) {
        call->function = function;
        call->argument = argument;
        atomic_init(&call->holders, 2);
    }
    if (!call || !start_thread(call_thread, call)) {
        free(call);
        function(argument);
        return true;
    }
    while (atomic_load(&call->holders) == 2 && clock_now() - start < timeout)
        back_off_sleeping(clock_now() - start);
    return release(call);
}
