rankfit-monitor(1)

# NAME

rankfit-monitor - measure a job step for rankfit's report

# SYNOPSIS

*rankfit-monitor --version*

# DESCRIPTION

rankfit starts one monitor for each step on each node. It reads _/proc_, the job's
cgroup and NVML, and writes the records that *rankfit report* reads. It cannot be
started by hand; *rankfit measure* starts one for any command.

It runs beside the tasks, as the job's user, on the tasks' CPUs and in the first
task's cgroup. It has a session of its own, and is no child of slurmstepd.
*SLURM_JOB_ID* in its environment names its job. It ends with the last task.

A task's parent, process group, signals and exit status are plain Slurm's, and
the task goes on if the monitor fails.

*--dp-report=none*, or *Report=none* in *rankfit.conf*(5), turns it off.

# SEE ALSO

*rankfit*(1), and _measuring.md_ in the manual
