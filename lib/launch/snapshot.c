#include "lib/launch/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/child.h"

struct answer {
    int32_t pid;
    uint32_t milliseconds;
};

static bool takes_value(char *const *flag)
{
    return (strcmp(*flag, "-u") == 0 || strcmp(*flag, "-C") == 0) && flag[1];
}

bool rf_snapshot_suits(char *const *command)
{
    const char *name;

    if (strcmp(basename(*command), "env") == 0)
        for (command++; *command && (strchr(*command, '=') || takes_value(command));)
            command += takes_value(command) ? 2 : 1;
    name = *command ? basename(*command) : "";
    return strncmp(name, "python", strlen("python")) == 0 &&
           !name[strlen("python") + strspn(name + strlen("python"), "0123456789.")];
}

char *rf_order_encode(char *const *words, char *const *variables, size_t *size)
{
    char *order = NULL;
    FILE *memory = open_memstream(&order, size);

    if (!memory)
        rf_out_of_memory();
    for (; *words; words++)
        fprintf(memory, "=%s%c", *words, 0);
    for (; *variables; variables++)
        fprintf(memory, "%s%c", *variables, 0);
    if (fputc(0, memory) == EOF || fclose(memory) != 0)
        rf_out_of_memory();
    return order;
}

static bool write_order(int file, char *const *command, const struct rf_strings *environment)
{
    size_t size;
    char *order = rf_order_encode(command, environment->items, &size);
    bool sound = ftruncate(file, 0) == 0 && pwrite(file, order, size, 0) == (ssize_t)size;

    free(order);
    return sound;
}

static void forget(struct rf_snapshot *snapshot)
{
    if (snapshot->link) {
        close(snapshot->link);
        close(snapshot->order);
    }
    *snapshot = (struct rf_snapshot){0};
}

pid_t rf_snapshot_fork(struct rf_snapshot *snapshot, char *const *command,
                       const struct rf_strings *environment, bool *is_warm)
{
    struct answer answer = {0};
    pid_t forwarder = getpid(), child;
    int ends[2];

    *is_warm = snapshot->pid && write_order(snapshot->order, command, environment) &&
               send(snapshot->link, "", 1, MSG_NOSIGNAL) == 1 &&
               read(snapshot->link, &answer, sizeof(answer)) == sizeof(answer) && answer.pid > 0;
    if (*is_warm)
        return answer.pid;
    forget(snapshot);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    *snapshot = (struct rf_snapshot){ends[0], .order = memfd_create("order", MFD_CLOEXEC)};
    child = rf_child_fork(SIGKILL);
    if (child == 0 && write_order(snapshot->order, command, environment))
        setenv(RF_SNAPSHOT_VARIABLE,
               rf_message_of("%d,%d,%d", dup(ends[1]), dup(snapshot->order), (int)forwarder).text,
               1);
    if (child >= 0)
        close(ends[1]);
    return child;
}

bool rf_snapshot_is_ready(struct rf_snapshot *snapshot)
{
    struct answer answer;
    ssize_t length = recv(snapshot->link, &answer, sizeof(answer), MSG_DONTWAIT);

    if (length == sizeof(answer)) {
        snapshot->pid = answer.pid;
        snapshot->cold_milliseconds = answer.milliseconds;
        length = recv(snapshot->link, &answer, 1, MSG_DONTWAIT); /* It may have ended since. */
    }
    return snapshot->pid && length < 0 && errno == EAGAIN;
}
