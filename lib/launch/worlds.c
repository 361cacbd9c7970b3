#include "lib/launch/worlds.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/base/say.h"
#include "lib/launch/placeholders.h"
#include "lib/node/process.h"
#include "lib/node/rendezvous.h"
#include "lib/node/site_file.h"
#include "planner/sizing/describe.h"

struct rf_port_range rf_run_site_ports(void)
{
    struct rf_port_range ports = {RF_DEFAULT_FIRST_PORT, RF_DEFAULT_LAST_PORT};
    struct rf_site_file file;

    if (rf_site_file_load(NULL, &file))
        ports = file.site->global.ports;
    rf_site_file_clear(&file);
    return ports;
}

int rf_run_create_worlds(struct rf_run *run, uint32_t share, uint32_t job_id)
{
    struct rf_training *training = &run->request.training;
    bool is_stated = training->workers != RF_UNSET;
    struct rf_message error, note;

    if (training->rank_cpus == RF_UNSET)
        training->rank_cpus = 0;
    if (!is_stated)
        training->workers = rf_min(share - rf_min(share, training->rank_cpus), RF_MAX_WORKERS);
    if (run->request.auto_workers) {
        rf_describe_auto_workers(&run->request,
                                 is_stated ? RF_WORKERS_PLANNED : RF_WORKERS_EVEN_SHARE, &note);
        rf_say("%s", note.text);
    }
    if (!rf_request_check(&run->request, &error) ||
        !rf_placeholders_check(run->command, training, &error))
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);

    run->worlds = rf_allocate(run->request.world_count, sizeof(*run->worlds));
    for (uint32_t i = 0; i < run->request.world_count; i++) {
        run->worlds[i].job_id = job_id;
        run->worlds[i].launch = (struct rf_launch){
            .training = *training,
            .world = i,
            .world_size = run->request.world_sizes[i],
            .nodes = 1,
            .bind = !run->cpu_bind,
            .only_world = run->request.world_count == 1,
            .address = RF_ONE_NODE_ADDRESS,
        };
        if (!rf_rendezvous_reserve(run->ports, job_id, i, &run->worlds[i].launch, &error))
            return RF_QUIT(RF_EXIT_FAILED, "%s", error.text);
    }
    return RF_EXIT_DONE;
}

void rf_run_destroy_worlds(struct rf_run *run)
{
    for (uint32_t i = 0; run->worlds && i < run->request.world_count; i++) {
        struct rf_world *world = &run->worlds[i];

        for (uint32_t j = 0; j < world->process_count; j++)
            rf_strings_clear(&world->processes[j].command);
        rf_strings_clear(&world->variables);
        if (world->mpi_folder)
            rf_tree_remove(world->mpi_folder);
        free(world->mpi_folder);
        free(world->processes);
        free(world->reports.numbers);
    }
    free(run->worlds);
    run->worlds = NULL;
}

void rf_world_set_starter(struct rf_world *world, enum rf_starter starter)
{
    uint32_t ranks = world->launch.world_size;

    world->starter = starter;
    world->process_count = starter == RF_START_DIRECTLY ? ranks : 1;
    world->processes = rf_allocate(world->process_count, sizeof(*world->processes));
    for (uint32_t i = 0; i < world->process_count; i++)
        for (int channel = 0; channel < RF_CHANNEL_COUNT; channel++)
            world->processes[i].relays[channel].source = -1;
    world->reports.expected = starter == RF_START_DIRECTLY ? 0 : ranks;
    world->reports.numbers = rf_allocate(world->reports.expected, sizeof(uint32_t));
}

void rf_add_rank_command(const char *source, const char *cpus, char *const *command,
                         struct rf_strings *words)
{
    char program[PATH_MAX];

    rf_strings_add_copy(words, rf_process_program(program) ? program : "rankfit");
    rf_strings_add_copy(words, RF_START_RANK);
    rf_strings_add_copy(words, source);
    rf_strings_add_copy(words, cpus);
    /* srun and mpiexec would take a lone ":" for the start of another program. */
    for (char *const *word = command; *word; word++)
        rf_strings_add(words, rf_format("=%s", *word));
}
