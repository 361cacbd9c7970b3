spank_rankfit(8)

# NAME

spank_rankfit, job_submit_rankfit - Slurm plugins that size data-parallel jobs

# SYNOPSIS

In _plugstack.conf_, on login and compute nodes:

	*include* _prefix_*/share/rankfit/plugstack.conf*

In _slurm.conf_, before any other job_submit plugin:

	*JobSubmitPlugins=rankfit*[*,lua*]

# DESCRIPTION

*spank_rankfit.so* gives *sbatch*(1), *srun*(1) and *salloc*(1) the options
below. On a compute node it sets each rank's variables, and binds it to CPUs near
its GPU through *rankfit_bind.so*. Each task then runs below a *rankfit-monitor*(1)
of the user's own, which measures it for *rankfit report*. The plugin takes no
arguments.

*job_submit_rankfit.so* runs in *slurmctld*(8). It plans a job from those options
and *rankfit.conf*(5), resizes it, and appends the plan to its *AdminComment*.

List it *first* in *JobSubmitPlugins*, so that the site's own rules judge a job as
it will run. They see the resized job and its plan, but not the *--dp-* options.
In any other place it refuses each job that it would enlarge. *rankfit doctor*
calls that an error, and prints the line to write.

Tasks in a container of Apptainer or pyxis are bound and measured too. pyxis may
stand before or after the SPANK plugin in _plugstack.conf_; before is better.

A job without a *--dp-* option is never touched. Installing the plugins enables
neither. With SPANK alone, users are shown the plan and no job changes.

# OPTIONS

*rankfit*(1) describes each: *--dp-world-sizes*, *--dp-workers*,
*--dp-rank-cpus*, *--dp-global-batch*, *--dp-micro-batch*,
*--dp-tensor-parallel*, *--dp-pipeline-parallel*, *--dp-search*, *--dp-env*,
*--dp-report*.

# PRIVILEGES

In slurmctld, as *SlurmUser*
	The options are parsed, and planned with a bounded effort. The only file
	that is read is _rankfit.conf_.

In slurmstepd, as root
	The options are registered. For a task in a container of pyxis, the node's
	root folder is opened, so that the monitor can run outside the image. None of
	that can fail, so it drains no node.

In Slurm's commands and in each task, as the user
	Everything else, and all that reads or writes a user's files.

Nothing is setuid, and there is no daemon.

# UPGRADING SLURM

slurmctld loads a job_submit plugin only if it was built for the same release,
such as 24.11.5, and *does not start otherwise*. A SPANK plugin must match the
first two numbers. Build rankfit again before you restart an upgraded Slurm.
*rankfit doctor* tells whether both fit.

# FILES

_libdir/rankfit/_
	The plugins. Slurm's own plugin folder has a link to _job_submit_rankfit.so_.

_prefix/share/rankfit/plugstack.conf_
	Loads *spank_rankfit.so* as *required*; with *optional*, srun would ignore its
	refusals. Slurm passes over an *include* whose file is missing, so machines
	without rankfit can have the same _plugstack.conf_.

# SEE ALSO

*rankfit*(1), *rankfit.conf*(5), *spank*(8), *slurm.conf*(5)

The manual's _admin.md_ covers installing, upgrading and rolling back, and its
_containers.md_ Apptainer and pyxis.
