/* The one way to start a child process, and to collect what it prints.
 *
 * A caller describes the child as data: its program, environment, descriptors and session. A
 * program is started by posix_spawn. That call cannot tie a child's life to its parent's, set its
 * limits or its directory, or run a function, so a child that asks for one of those is forked.
 *
 * The SPANK plugin uses this module too, so it needs libc alone and never ends its caller. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

/* A member that is left at zero gives the child what this process has, unless it says otherwise. */
struct rf_child {
    char *const *command; /* NULL ends the list. The first word is looked up on our PATH. */
    const char *program;  /* If given, this runs in place of the first word. */
    char *const *environment;
    /* In place of a command, the child calls this and exits with its result. */
    int (*function)(void *argument);
    void *argument;

    const char *directory;
    bool no_input; /* Its standard input is /dev/null. */
    /* These become its descriptors 0, 3, 1 and 2, in that order. */
    int input, extra, output, errors;
    bool own_group;          /* A terminal's signals pass it by. */
    bool own_session;        /* Likewise, and it has no terminal. */
    int death_signal;        /* It gets this signal when the calling thread ends. */
    const sigset_t *blocked; /* With NULL, it starts with no signal blocked. */
    const struct rlimit *open_files;
};

/* Returns the child's id, or -1 with errno set, as when there is no such program. */
pid_t rf_child_start(const struct rf_child *child);
/* Returns the wait status, or -1. */
int rf_child_wait(pid_t pid);
/* Returns the signal that ended a process, or that a shell passed on as its exit status, or 0. */
int rf_signal_in_status(int status);
/* Forks a child that goes on in the caller's code, with a `death_signal` as above, or 0. */
pid_t rf_child_fork(int death_signal);

/* A child whose output is being collected. Several can be under way at once. */
struct rf_capture {
    pid_t pid;
    int source;
    int start_error; /* The errno of a child that could not start, or 0. */
    double started;
    double most_seconds; /* The caller may set this limit before it finishes the capture. */
};

/* Collects the child's standard output, and with `with_errors` its standard error too. */
struct rf_capture rf_capture_start(struct rf_child child, bool with_errors);
/* Returns the output, for the caller to free, and sets the wait status. Otherwise it returns NULL
 * and sets errno: to the start's error, or to ETIMEDOUT or ENOMEM after killing the child. */
char *rf_capture_finish(struct rf_capture capture, int *status);
