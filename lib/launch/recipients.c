#include "lib/launch/recipients.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/path.h"
#include "lib/node/monitor_client.h"

/* What is known of a process once its children have been looked at. */
struct branch {
    bool is_shell;
    bool is_plumbing;
    bool handles;       /* This process handles the signal. */
    bool handled_below; /* One of its descendants does. */
    bool handled_in_background;
    bool is_reached;
    bool through_shell;
    struct branch *parent;
};

static bool is_one_of(const char *name, const char *choices)
{
    for (struct rf_span rest = rf_span_of(choices), choice; rf_span_next(&rest, "|", &choice);)
        if (rf_span_is(choice, name))
            return true;
    return false;
}

/* A script's process has the script's name, so its program has to tell. */
static bool is_shell(pid_t pid)
{
    char program[PATH_MAX], *name;
    ssize_t length = readlink(rf_path_of("/proc/%d/exe", (int)pid).text, program, PATH_MAX - 1);

    program[length > 0 ? length : 0] = '\0';
    name = basename(program);
    name[strcspn(name, " ")] = '\0'; /* After an upgrade, " (deleted)" follows. */
    return is_one_of(name, "sh|bash|dash|ash|busybox|zsh|ksh|ksh93|mksh|csh|tcsh|fish");
}

/* These stand around the rank's own processes. Apptainer's would pass a signal to a wrapper in the
 * container and no further, and its helpers would unmount the image. */
static bool is_plumbing(const char *name)
{
    return is_one_of(name, RF_MONITOR_NAME "|" RF_SNAPSHOT_NAME
                                           "|starter|starter-suid|appinit|sinit|squashfuse|"
                                           "squashfuse_ll|fuse-overlayfs|fuse2fs|gocryptfs");
}

/* A shell without job control starts its background jobs with this signal ignored. */
static bool is_in_background(const struct rf_descendant *process)
{
    return process->ignored & rf_signal_bit(SIGQUIT);
}

/* For a trap on EXIT, bash catches every deadly signal, even one that nobody sends. It then cleans
 * up and dies at once. */
static bool has_exit_trap(const struct rf_descendant *shell)
{
    return shell->caught & rf_signal_bit(SIGVTALRM);
}

static struct branch *survey(const struct rf_descendants *all, int signal_number,
                             struct branch *root)
{
    struct branch *branches = rf_allocate(all->count, sizeof(*branches));

    for (size_t i = all->count; i-- > 0;) {
        const struct rf_descendant *process = &all->items[i];
        struct branch *branch = &branches[i];

        branch->parent = root;
        for (size_t above = 0; above < i; above++)
            if (all->items[above].pid == process->parent)
                branch->parent = &branches[above];
        branch->is_shell = is_shell(process->pid);
        branch->is_plumbing = is_plumbing(process->name);
        /* A program may block a signal to wait for it, but dash blocks all whenever it forks. */
        branch->handles =
            !branch->is_plumbing && (process->caught | (branch->is_shell ? 0 : process->blocked)) &
                                        rf_signal_bit(signal_number);
        if (branch->handles || branch->handled_below) {
            branch->parent->handled_below = true;
            branch->parent->handled_in_background |= is_in_background(process);
        }
    }
    return branches;
}

/* A program that handles the signal answers for its children. A shell cannot, as it runs a trap
 * only after its foreground command has ended. */
static bool is_reached(const struct branch *branch)
{
    const struct branch *parent = branch->parent;

    return parent->is_reached && (!parent->handles || parent->is_shell) &&
           (!parent->handled_below || branch->handles || branch->handled_below);
}

static bool is_recipient(const struct branch *branch, const struct rf_descendant *process)
{
    if (!branch->is_reached || branch->is_plumbing)
        return false;
    if (!branch->handled_below)
        return true;
    return branch->handles &&
           (!branch->is_shell || !has_exit_trap(process) || branch->handled_in_background);
}

struct rf_recipients rf_recipients_among(const struct rf_descendants *all, int signal_number)
{
    struct rf_recipients recipients = {0};
    struct branch root = {.is_reached = true};
    struct branch *branches = survey(all, signal_number, &root);

    for (size_t i = 0; i < all->count; i++) {
        struct branch *branch = &branches[i], *parent = branch->parent;

        branch->is_reached = is_reached(branch);
        branch->through_shell =
            parent->through_shell || (parent->handles && is_in_background(&all->items[i]) &&
                                      !has_exit_trap(&all->items[parent - branches]));
        if (is_recipient(branch, &all->items[i]) && (branch->handles || !branch->through_shell))
            *RF_APPEND(recipients.items, recipients.count) = (struct rf_recipient){
                all->items[i].pid,
                branch->handles || all->items[i].ignored & rf_signal_bit(signal_number),
                branch->through_shell};
    }
    free(branches);
    return recipients;
}
