spank_rankfit(8)

# NAME

spank_rankfit, job_submit_rankfit - Slurm plugins that size data-parallel jobs

# SYNOPSIS

In _plugstack.conf_, on login and compute nodes:

	*include* _prefix_*/share/rankfit/plugstack.conf*

In _slurm.conf_, before any other job_submit plugin:

	*JobSubmitPlugins=rankfit*[*,lua*]

# DESCRIPTION

*spank_rankfit.so* adds the options below to *sbatch*(1), *srun*(1) and *salloc*(1),
and sets up and measures each task on the compute nodes. With *ReportOn=gpu* in
*rankfit.conf*(5), it also measures GPU jobs without those options. It takes no arguments. The included
file loads it as *required*, because srun would ignore an *optional* plugin's refusals.

*job_submit_rankfit.so* runs in *slurmctld*(8), and resizes a job that has those
options. slurmctld *does not start* if it was built for another release of Slurm,
so run *rankfit doctor* before each restart.

Both are in _libdir/rankfit/_. The manual's _admin.md_ covers installing, upgrading,
rolling back, and what runs with which privilege.

# OPTIONS

See *rankfit*(1) for *--dp-world-sizes*, *--dp-workers*, *--dp-loader*,
*--dp-rank-cpus*, *--dp-global-batch*, *--dp-micro-batch*, *--dp-tensor-parallel*,
*--dp-pipeline-parallel*, *--dp-search*, *--dp-env* and *--dp-report*.

# SEE ALSO

*rankfit*(1), *rankfit.conf*(5), *spank*(8), *slurm.conf*(5)
