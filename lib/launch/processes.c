#include "lib/launch/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/path.h"
#include "lib/launch/descendants.h"
#include "lib/launch/forwarder.h"
#include "lib/launch/kept_rank.h"
#include "lib/launch/kept_world.h"
#include "lib/launch/tap.h"
#include "lib/node/environment.h"
#include "lib/node/process.h"
#include "lib/slurm/srun.h"
#include "planner/ranks/encoding.h"

static const char *const starter_names[] = {
    [RF_START_BY_MPIEXEC] = "mpiexec", [RF_START_BY_SRUN] = "srun"};

/* Returns whether this is the world's first failure, which is the one that counts. */
static bool blame(struct rf_world_result *result, uint32_t rank, int status)
{
    if (result->failed || result->has_rank)
        return false;
    result->has_rank = true;
    result->rank = rank;
    result->status = status;
    return true;
}

static void take_event(void *context, struct rf_span *line)
{
    struct rf_world *world = context;
    struct rf_rank_event event;

    if (!rf_rank_event_take(line, &event) || event.rank >= world->launch.world_size)
        return;
    if (event.type == RF_RANK_STARTED) {
        world->ranks_up += !world->forwarders[event.rank];
        world->forwarders[event.rank] = (pid_t)event.forwarder;
        world->step_id = event.step_id;
        free(world->gpus[event.rank]);
        world->gpus[event.rank] = rf_format("%s", event.text.text);
    } else if (event.type == RF_RANK_FAILED) {
        blame(&world->result, event.rank, (int)event.status);
        world->result.out_of_memory |= event.memory_kill == RF_MEMORY_KILL_IN_STEP;
        world->result.node_lacked_memory |= event.memory_kill == RF_MEMORY_KILL_ON_NODE;
    } else if (event.type >= RF_RANK_LEAVES) {
        rf_kept_world_take_event(world, &event);
    } else {
        world->result.start_error = event.text;
        world->result.is_machine_at_fault |= event.type == RF_RANK_CANNOT_FORK;
    }
}

/* Only srun knows of a lost node, a killed forwarder and a cgroup's limit. It also decides when a
 * step has failed, as it keeps quiet while the ranks of a cancelled job have their time to save. */
static void read_srun_message(void *context, struct rf_span *line)
{
    struct rf_world *world = context;
    struct rf_world_result *result = &world->result;
    struct rf_srun_news news;

    if (!rf_srun_read_message(*line, &news))
        return;
    result->out_of_memory |= news.out_of_memory;
    if (world->srun_complains)
        return;
    world->srun_complains = true;
    rf_world_let_go(world);
    if (news.lost_nodes.length) {
        snprintf(result->lost_nodes, sizeof(result->lost_nodes), "%.*s", RF_SHOWN(news.lost_nodes));
        return;
    }
    blame(result, news.first_task, news.status);
    result->slurm_saw_memory_kill = news.out_of_memory;
    if (news.several && (news.status == result->status || news.out_of_memory))
        snprintf(result->ranks, sizeof(result->ranks), "%.*s", RF_SHOWN(news.tasks));
}

static void pass_to_tap(void *context, int stream, struct rf_span text)
{
    const struct rf_world *world = context;

    world->tap(world->tap_context, stream, text);
}

/* Returns the descriptor that the child is to write to, or -1. A single world writes straight to
 * our own output where it can, and so keeps the terminal. */
static int open_relay(struct rf_run *run, struct rf_world *world, struct rf_relay *relay,
                      enum rf_channel channel)
{
    bool is_direct = world->starter == RF_START_DIRECTLY, is_alone = world->launch.only_world;
    int ends[2];

    relay->target = channel == RF_CHANNEL_OUTPUT ? STDOUT_FILENO : STDERR_FILENO;
    relay->whole_lines = !is_alone || channel == RF_CHANNEL_NEWS;
    if (channel == (is_direct ? RF_CHANNEL_NEWS : RF_CHANNEL_ERRORS) ||
        (run->kept && (channel == RF_CHANNEL_OUTPUT || relay->tap)))
        relay->filter = take_event;
    else if (channel == RF_CHANNEL_NEWS && world->starter == RF_START_BY_SRUN)
        relay->filter = read_srun_message;
    else if (channel == RF_CHANNEL_NEWS || (is_alone && !relay->tap))
        return relay->target;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    relay->source = ends[0];
    if (!is_alone)
        snprintf(relay->label, sizeof(relay->label), "[world %u] ", world->launch.world);
    rf_relay_watch(relay, world, &run->loop);
    return ends[1];
}

/* PREFIX... rankfit start-rank SOURCE CPUS =WORD... */
static struct rf_strings command_of(const struct rf_run *run, const struct rf_world *world,
                                    uint32_t index)
{
    const char *starter = starter_names[world->starter];
    struct rf_strings words = {0};
    char own[PATH_MAX];

    rf_strings_add_all(&words, &world->prefix);
    if (world->program)
        rf_strings_add_copy(&words, world->program);
    else
        rf_strings_add_copy(&words, rf_process_program(own) ? own : "rankfit");
    rf_strings_add_copy(&words, "start-rank");
    rf_strings_add(&words, starter ? rf_format("%s", starter) : rf_format("%u", index));
    rf_strings_add_copy(&words, world->cpus ? world->cpus : "-");
    /* srun and mpiexec would take a lone ":" for the start of another program. */
    for (char *const *word = run->command; *word; word++)
        rf_strings_add(&words, rf_format("=%s", *word));
    return words;
}

/* errno has the cause. */
static void fail_to_start(struct rf_world_result *result, const char *program)
{
    result->is_machine_at_fault =
        errno == EAGAIN || errno == ENOMEM || errno == EMFILE || errno == ENFILE;
    result->lacks_starter = !result->is_machine_at_fault;
    if (result->is_machine_at_fault)
        rf_message_set(&result->start_error, "it could not start: %s", strerror(errno));
    else
        rf_message_set(&result->start_error, "cannot start %s: %s; is it installed and on PATH?",
                       program, strerror(errno));
}

static pid_t start_child(const struct rf_run *run, struct rf_world *world, uint32_t index,
                         const int *outputs)
{
    struct rf_strings command = command_of(run, world, index);
    sigset_t blocked = run->blocked;
    struct rf_child child = {
        .command = command.items,
        .no_input = !world->launch.only_world || index > 0,
        .output = outputs[RF_CHANNEL_OUTPUT],
        .errors = outputs[RF_CHANNEL_ERRORS],
        .own_session = true, /* It then gets the terminal's signals once, from us. */
        /* srun and mpiexec end their ranks on SIGTERM, and would leave them behind on SIGKILL. */
        .death_signal = world->starter == RF_START_DIRECTLY ? SIGKILL : SIGTERM,
        .blocked = &blocked,
        .open_files = &run->open_files,
    };
    int orders[2] = {0};
    pid_t pid;

    if (run->kept && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, orders) == 0) {
        rf_env_set(&world->environment, RF_KEPT_VARIABLE, "new");
        world->processes[index].orders = orders[0];
        child.input = orders[1];
    }
    if (run->kept && child.errors == STDERR_FILENO) /* Ours is the log of this try alone. */
        child.errors = child.output;
    if (world->starter == RF_START_BY_SRUN) {
        child.extra = outputs[RF_CHANNEL_ERRORS];
        child.errors = outputs[RF_CHANNEL_NEWS];
    } else if (world->starter == RF_START_DIRECTLY) {
        sigaddset(&blocked, RF_STOP_SIGNAL); /* An early one then waits for the forwarder. */
        fcntl(outputs[RF_CHANNEL_NEWS], F_SETFD, 0);
        rf_env_set(&world->environment, RF_EVENTS_VARIABLE, "%d", outputs[RF_CHANNEL_NEWS]);
    }
    child.environment = world->environment.items;
    pid = rf_child_start(&child);
    if (pid < 0)
        fail_to_start(&world->result, command.items[0]);
    if (child.input)
        close(child.input);
    rf_strings_clear(&command);
    return pid > 0 ? pid : 0;
}

static bool start_process(struct rf_run *run, struct rf_world *world, uint32_t index)
{
    struct rf_process *process = &world->processes[index];
    int outputs[RF_CHANNEL_COUNT], opened = 0;

    for (; opened < RF_CHANNEL_COUNT; opened++) {
        process->relays[opened].source = -1;
        process->relays[opened].tap = rf_world_is_tapped(world, index, opened) ? pass_to_tap : NULL;
        outputs[opened] = open_relay(run, world, &process->relays[opened], opened);
        if (outputs[opened] < 0)
            break;
    }
    if (opened == RF_CHANNEL_COUNT)
        process->pid = start_child(run, world, index, outputs);
    else
        fail_to_start(&world->result, "rankfit");
    for (int i = 0; i < opened; i++)
        if (process->relays[i].source >= 0)
            close(outputs[i]);
    return process->pid != 0;
}

/* All of a user's Open MPI runs on a machine would share one folder, and race to make and remove
 * it. TMPDIR stays as it is, as the ranks may leave files there that they want to keep. */
static bool make_mpi_folder(struct rf_world *world, struct rf_message *error)
{
    /* Open MPI 4's setting and Open MPI 5's count before the general ones, in this order. */
    static const char *const names[] = {"OMPI_MCA_orte_tmpdir_base", "PRTE_MCA_prte_tmpdir_base",
                                        "TMPDIR", "TEMP", "TMP"};
    const char *parent = "/tmp";
    struct rf_path folder;

    for (size_t i = RF_COUNT_OF(names); i-- > 0;)
        if (rf_span_of(getenv(names[i])).length)
            parent = getenv(names[i]);
    folder = rf_path_of("%s/rankfit-mpi-XXXXXX", parent);
    if (!rf_folder_make(parent, error) || !mkdtemp(folder.text))
        return RF_FAIL(error,
                       "cannot make mpiexec's folder in %.300s: %s; set TMPDIR to a folder that "
                       "you can write",
                       parent, strerror(errno));
    world->mpi_folder = rf_format("%s", folder.text);
    rf_env_set(&world->environment, names[0], "%s", folder.text);
    rf_env_set(&world->environment, names[1], "%s", folder.text);
    return true;
}

bool rf_world_start(struct rf_run *run, struct rf_world *world)
{
    struct rf_text launch = RF_TEXT(RF_ENCODED_LAUNCH_SIZE);
    bool sound =
        world->starter != RF_START_BY_MPIEXEC || make_mpi_folder(world, &world->result.start_error);

    rf_launch_encode(&world->launch, &launch);
    rf_env_set(&world->environment, RF_WORLD_LAUNCH_VARIABLE, "%s", launch.data);
    world->result.is_step = world->starter == RF_START_BY_SRUN;
    world->process_count = world->starter == RF_START_DIRECTLY ? world->launch.world_size : 1;
    world->processes = rf_allocate(world->process_count, sizeof(*world->processes));
    world->forwarders = rf_allocate(world->launch.world_size, sizeof(*world->forwarders));
    world->gpus = rf_allocate(world->launch.world_size, sizeof(*world->gpus));
    if (rf_kept_world_resume(run, world))
        return true;
    for (uint32_t i = 0; sound && i < world->process_count; i++)
        sound = start_process(run, world, i);
    return sound;
}

bool rf_world_reap(struct rf_world *world, struct rf_process *process)
{
    struct rf_world_result *result = &world->result;
    int status;

    /* Its workers go with it. Until it is reaped, the group's id cannot be another's. */
    if (world->starter == RF_START_DIRECTLY)
        kill(-process->pid, SIGKILL);
    status = rf_child_wait(process->pid);
    process->pid = 0;
    for (int channel = 0; channel < RF_CHANNEL_COUNT; channel++)
        rf_relay_close(&process->relays[channel]);
    rf_world_let_go(world);
    if (status == 0 && world->is_resumed && !world->ranks_up && !result->failed)
        return RF_FAIL(&result->start_error, "its ranks ended before they could start");
    if (status == 0 || result->failed || world->srun_complains)
        return status == 0;
    if (world->starter == RF_START_DIRECTLY) {
        /* A forwarder that lives to see its rank fail has said so by now. */
        if (blame(result, (uint32_t)(process - world->processes), status))
            result->forwarder_killed = status == SIGKILL;
    } else if (world->starter == RF_START_BY_MPIEXEC || !result->has_rank) {
        /* After MPI_Abort, mpiexec ends every rank alike, and only its own status has the cause. */
        result->starter = starter_names[world->starter];
        result->status = status;
    }
    return false;
}

/* The forwarder cannot pass on the signals that it cannot catch. */
static void signal_rank(pid_t forwarder, int signal_number)
{
    if (signal_number == SIGKILL || signal_number == SIGSTOP)
        rf_descendants_signal(forwarder, signal_number);
    kill(forwarder, signal_number);
}

static bool signal_step(const struct rf_world *world, int signal_number)
{
    /* Slurm refuses once the job is ending. It has then sent SIGTERM, and the ranks are saving. */
    return rf_step_signal(world->job_id, world->step_id, signal_number) ||
           signal_number == RF_STOP_SIGNAL;
}

/* mpiexec would kill its ranks a second after a SIGTERM. */
static bool signal_mpi_ranks(const struct rf_world *world, int signal_number)
{
    struct rf_descendants below = rf_descendants_of(world->processes[0].pid);
    bool sent = false;

    /* By now a reported id may be another process's. */
    for (size_t i = 0; i < below.count; i++) {
        for (uint32_t rank = 0; rank < world->launch.world_size; rank++) {
            if (below.items[i].pid == world->forwarders[rank]) {
                signal_rank(below.items[i].pid, signal_number);
                sent = true;
            }
        }
    }
    free(below.items);
    return sent;
}

void rf_world_signal(struct rf_world *world, int signal_number)
{
    if (!rf_world_is_running(world))
        return;
    if (world->was_signalled || signal_number != RF_STOP_SIGNAL)
        rf_world_let_go(world);
    world->was_signalled = true;
    if (world->starter == RF_START_DIRECTLY) {
        for (uint32_t i = 0; i < world->process_count; i++)
            if (world->processes[i].pid)
                signal_rank(world->processes[i].pid, signal_number);
        return;
    }
    if (rf_world_is_up(world) &&
        (world->starter == RF_START_BY_SRUN ? signal_step(world, signal_number)
                                            : signal_mpi_ranks(world, signal_number)))
        return;
    rf_world_let_go(world);
    /* The ranks are not up yet, so no handler of theirs is passed over. */
    if (signal_number == SIGUSR1 || signal_number == SIGUSR2)
        kill(world->processes[0].pid, signal_number);
    else if (signal_number != SIGSTOP && signal_number != SIGCONT)
        kill(world->processes[0].pid, SIGTERM);
}

bool rf_world_is_up(const struct rf_world *world)
{
    return world->starter == RF_START_DIRECTLY || world->ranks_up == world->launch.world_size;
}

bool rf_world_is_running(const struct rf_world *world)
{
    for (uint32_t i = 0; i < world->process_count; i++)
        if (world->processes[i].pid)
            return !rf_world_waits(world);
    return false;
}
