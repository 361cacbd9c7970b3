#include "errand.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

struct errand {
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

/* True for the last holder. */
static bool let_go(struct errand *errand)
{
    bool last = atomic_fetch_sub(&errand->holders, 1) == 1;

    if (last)
        free(errand);
    return last;
}

static void *errand_thread(void *argument)
{
    struct errand *errand = argument;

    errand->function(errand->argument);
    let_go(errand);
    return NULL;
}

bool run_errand(void (*function)(void *), void *argument, nanoseconds patience)
{
    struct errand *errand = malloc(sizeof(*errand));
    nanoseconds start = clock_now();

    if (errand) {
        errand->function = function;
        errand->argument = argument;
        atomic_init(&errand->holders, 2);
    }
    if (!errand || !start_thread(errand_thread, errand)) {
        free(errand);
        function(argument);
        return true;
    }
    while (atomic_load(&errand->holders) == 2 && clock_now() - start < patience)
        pace_gently(clock_now() - start);
    return let_go(errand);
}
