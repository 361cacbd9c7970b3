#include "lib/records/job_record.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/node/process.h"
#include "lib/node/training_name.h"
#include "lib/records/folders.h"
#include "lib/records/writer.h"

static void write_variable(struct rf_writer *writer, const char *key, const char *variable)
{
    rf_writer_text(writer, key, rf_span_of(getenv(variable)));
}

static void write_slurm_job(struct rf_writer *writer, uint32_t id)
{
    rf_writer_count(writer, "id", id);
    rf_writer_count(writer, "restart", rf_count_in_environment("SLURM_RESTART_COUNT"));
    rf_writer_count(writer, "nodes", rf_count_in_environment("SLURM_JOB_NUM_NODES"));
    write_variable(writer, "name", "SLURM_JOB_NAME");
    write_variable(writer, "cluster", "SLURM_CLUSTER_NAME");
    write_variable(writer, "partition", "SLURM_JOB_PARTITION");
    write_variable(writer, "submit_dir", "SLURM_SUBMIT_DIR");
}

static void write_run(struct rf_writer *writer, const char *name)
{
    char host[HOST_NAME_MAX + 1] = "", directory[PATH_MAX];

    gethostname(host, sizeof(host) - 1);
    rf_writer_count(writer, "nodes", 1);
    rf_writer_text(writer, "name", rf_span_of(name));
    rf_writer_text(writer, "submit_dir", rf_span_of(getcwd(directory, sizeof(directory))));
    rf_writer_text(writer, "host", rf_span_of(host));
    rf_writer_count(writer, "pid", (uint32_t)getpid());
}

static bool close_record(struct rf_writer *writer, const char *folder, struct rf_message *error)
{
    return rf_writer_close(writer) ||
           RF_FAIL(error, "cannot write in %s: %s", folder, strerror(errno));
}

bool rf_job_record_write(const char *folder, const struct rf_monitor_settings *settings,
                         double start, struct rf_job_size size, const char *name,
                         struct rf_message *error)
{
    uint32_t id = rf_count_in_environment("SLURM_JOB_ID");
    struct rf_writer writer;

    rf_writer_open(&writer, folder, "job");
    if (id)
        write_slurm_job(&writer, id);
    else
        write_run(&writer, name);
    if (settings->planned_gpus != RF_UNSET && settings->planned_gpus > size.gpus)
        size.gpus = settings->planned_gpus;
    write_variable(&writer, "training", RF_TRAINING_VARIABLE);
    rf_writer_number(&writer, "start", start);
    rf_writer_count(&writer, "gpus", size.gpus ? size.gpus : RF_UNSET);
    rf_writer_count(&writer, "cpus", size.cpus ? size.cpus : RF_UNSET);
    rf_writer_count(&writer, "planned_ranks", settings->planned_ranks);
    rf_writer_count(&writer, "planned_cpus", settings->planned_cpus);
    rf_writer_count(&writer, "shortfall", settings->shortfall);
    rf_writer_number(&writer, "memory",
                     settings->memory == RF_UNSET ? NAN : settings->memory * 0x1p20);
    return close_record(&writer, folder, error);
}

bool rf_end_record_write(const char *folder, struct rf_message *error)
{
    struct rf_writer writer;

    rf_writer_open(&writer, folder, "end");
    return close_record(&writer, folder, error);
}
