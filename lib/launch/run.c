#include "lib/launch/run.h"

#include <stdlib.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/launch/placeholders.h"
#include "lib/node/environment.h"
#include "lib/node/rendezvous.h"
#include "lib/node/site_file.h"
#include "planner/sizing/describe.h"

static struct rf_port_range ports_of(const struct rf_allocation *job)
{
    struct rf_port_range ports = {RF_DEFAULT_FIRST_PORT, RF_DEFAULT_LAST_PORT};
    struct rf_site_file file;

    if (job && job->has_plan)
        return job->plan.ports;
    if (rf_site_file_load(NULL, &file))
        ports = file.site->global.ports;
    rf_site_file_clear(&file);
    return ports;
}

bool rf_run_create_worlds(struct rf_run *run, uint32_t share, uint32_t job_id,
                          struct rf_message *error)
{
    struct rf_training *training = &run->request.training;
    struct rf_port_range ports = ports_of(run->job);
    bool is_given = training->workers != RF_UNSET;
    struct rf_message note;

    if (training->rank_cpus == RF_UNSET)
        training->rank_cpus = 0;
    if (!is_given)
        training->workers = rf_min(share - rf_min(share, training->rank_cpus), RF_MAX_WORKERS);
    if (run->request.auto_workers) {
        rf_describe_auto_workers(&run->request,
                                 is_given ? RF_WORKERS_PLANNED : RF_WORKERS_EVEN_SHARE, &note);
        run->notify("%s", note.text);
    }
    if (!rf_request_check(&run->request, error) ||
        !rf_placeholders_check(run->command, training, error))
        return false;

    /* Each world takes a few descriptors, and the usual soft limit is 1024. */
    getrlimit(RLIMIT_NOFILE, &run->open_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){run->open_files.rlim_max, run->open_files.rlim_max});
    run->worlds = rf_allocate(run->request.world_count, sizeof(*run->worlds));
    for (uint32_t i = 0; i < run->request.world_count; i++) {
        run->worlds[i].job_id = job_id;
        run->worlds[i].environment = rf_env_copy(run->environment.items);
        run->worlds[i].launch = (struct rf_launch){
            .training = *training,
            .world = i,
            .world_size = run->request.world_sizes[i],
            .nodes = 1,
            .bind = !run->cpu_bind,
            .only_world = run->request.world_count == 1,
            .address = RF_ONE_NODE_ADDRESS,
            .port = run->kept ? run->kept->port : 0,
        };
        if (run->worlds[i].launch.port
                ? !rf_rendezvous_name(job_id, i, &run->worlds[i].launch, error)
                : !rf_rendezvous_reserve(ports, job_id, i, &run->worlds[i].launch, error)) {
            run->is_machine_at_fault = true;
            return false;
        }
    }
    return true;
}

void rf_run_clear(struct rf_run *run)
{
    rf_strings_clear(&run->environment);
    rf_loop_close(&run->loop);
    if (!run->worlds)
        return;
    for (uint32_t i = 0; i < run->request.world_count; i++) {
        struct rf_world *world = &run->worlds[i];

        if (world->mpi_folder)
            rf_tree_remove(world->mpi_folder);
        rf_strings_clear(&world->prefix);
        rf_strings_clear(&world->environment);
        free(world->cpus);
        free(world->mpi_folder);
        free(world->processes);
        free(world->forwarders);
        for (uint32_t rank = 0; world->gpus && rank < world->launch.world_size; rank++)
            free(world->gpus[rank]);
        free(world->gpus);
    }
    free(run->worlds);
    setrlimit(RLIMIT_NOFILE, &run->open_files);
}
