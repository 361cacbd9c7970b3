/* api_submit SCRIPT: submits that text through Slurm's API alone, as slurmrestd and DRMAA do, and
 * prints the job's id. No SPANK plugin is loaded, and no #SBATCH line is read here. */
#include <limits.h>
#include <slurm/slurm.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    submit_response_msg_t *response = NULL;
    char folder[PATH_MAX];
    job_desc_msg_t job;

    if (argc != 2 || !getcwd(folder, sizeof(folder)))
        return 2;
    slurm_init(NULL);
    slurm_init_job_desc_msg(&job);
    job.script = argv[1];
    job.work_dir = folder;
    job.user_id = getuid();
    job.group_id = getgid();
    job.environment = environ;
    while (environ[job.env_size])
        job.env_size++;
    if (slurm_submit_batch_job(&job, &response) != SLURM_SUCCESS) {
        slurm_perror("api_submit");
        return 1;
    }
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
    printf("%u\n", response->step_id.job_id);
#else
    printf("%u\n", response->job_id);
#endif
    return 0;
}
