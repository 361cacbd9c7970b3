#include "lib/node/witness.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* A sender may go through the processes one by one. */
    QUESTIONS = 25,
    PAUSE_MILLISECONDS = 10,
    ANSWER_MILLISECONDS = 5000
};

static bool take_pending(int signal_number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, signal_number);
    return sigtimedwait(&one, NULL, &(struct timespec){0}) == signal_number;
}

void rf_witness_serve(int link)
{
    unsigned char byte;

    while (TEMP_FAILURE_RETRY(read(link, &byte, 1)) == 1) {
        byte = take_pending(byte) ? byte : 0;
        if (write(link, &byte, 1) != 1)
            break;
    }
}

static void *answer_questions(void *link)
{
    rf_witness_serve(*(const int *)link);
    return NULL;
}

void rf_witness_start(int link)
{
    static int kept;
    pthread_t thread;

    kept = link;
    if (pthread_create(&thread, NULL, answer_questions, &kept) != 0)
        close(link);
}

static bool has_ended(pid_t task)
{
    siginfo_t end = {0};

    return waitid(P_PID, (id_t)task, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid;
}

bool rf_witness_saw(int link, int signal_number, pid_t task)
{
    struct pollfd readable = {link, POLLIN, 0};

    for (int question = 0; question < QUESTIONS && !has_ended(task); question++) {
        unsigned char byte = (unsigned char)signal_number;

        /* Not write(), whose SIGPIPE would be the next signal to pass on. */
        if (send(link, &byte, 1, MSG_NOSIGNAL) != 1 ||
            TEMP_FAILURE_RETRY(poll(&readable, 1, ANSWER_MILLISECONDS)) != 1 ||
            read(link, &byte, 1) != 1)
            return false;
        if (byte == signal_number) {
            /* A quick second one, which the witness took for the same. */
            take_pending(signal_number);
            return true;
        }
        poll(NULL, 0, PAUSE_MILLISECONDS);
    }
    return false;
}
