rankfit(1)

# NAME

rankfit - size and start data-parallel training on Slurm

# SYNOPSIS

*rankfit plan* [_options_]++
*rankfit run* [_options_] *--* _command_ [_argument_...]++
*rankfit search* [_options_] _file_++
*rankfit status* [*--json*] _folder_++
*rankfit report* [_options_] [_jobid_ | _folder_ | _file_]++
*rankfit config generate* [*--output* _file_]++
*rankfit config check* [_file_]++
*rankfit doctor* [_options_]

# DESCRIPTION

A _world_ is one data-parallel training, with one rank per GPU. Every rank has
its own data loader, so a job needs CPUs for the workers of all its ranks.
*rankfit* shows that arithmetic, starts the ranks, runs searches, and says where
the GPU time went.

Where the site has enabled *spank_rankfit*(8), *sbatch*(1), *srun*(1) and
*salloc*(1) take the same request, and the job is sized when it is submitted.

*-h*, *--help*
	Lists the commands, or after a command its options.

*-V*, *--version*
	Prints the version.

# THE REQUEST

These options work on *rankfit plan* and *rankfit run*, on Slurm's commands, and
in *#SBATCH* lines.

*--dp-world-sizes*=_N_[,_N_...]
	The GPUs of each world that runs at the same time. rankfit then lays out
	the job and starts its ranks. Without this option and *--dp-search*, the
	job's tasks, nodes, GPUs and variables stay Slurm's, and only its CPUs rise.

*--dp-workers*=_N_|*auto*
	Loader workers per loading rank. Default: the site's *DefaultWorkers*, else
	as many as fit a GPU's even share of the node. *auto* takes the count that
	your latest report from this folder suggests, else that default.

*--dp-rank-cpus*=_N_
	CPUs for each rank's own threads, on top of its workers. Default: the
	site's *RankCpus*, else 0.

*--dp-global-batch*=_G_, *--dp-micro-batch*=_B_
	Samples per optimizer step over all ranks of a world, and per forward pass
	on one rank. _G_ must be _B_ x accumulation steps x the data-parallel size.

*--dp-tensor-parallel*=_T_, *--dp-pipeline-parallel*=_P_
	Ranks per tensor group, and pipeline stages. Only a group's first rank, on
	the first and the last stage, loads data. Each world must be a multiple of
	_T_ x _P_. Default: 1.

*--dp-search*=_file_
	Sizes the job for the busiest moment of *rankfit search* _file_.

*--dp-env*=*torchrun*|*none*
	With *none*, ranks get the *RANKFIT\_* variables and none of torchrun's.

*--dp-report*=*summary*|*quiet*|*none*
	Measures the job and ends its output with a summary, only measures it, or
	does neither. Default: *RANKFIT_REPORT*, else the site's *Report*.

# COMMANDS

## rankfit plan

Shows a request's CPUs term by term, its nodes, and the plain sbatch flags that
give the same job. It needs no cluster.

*--config*=_file_
	Reads _file_ in place of the cluster's *rankfit.conf*(5).

*--json*
	Prints the plan as JSON.

These mean what they do to *sbatch*(1). The plan keeps them and fills in the
rest, but raises too few CPUs:

*-p*, *--partition*; *-N*, *--nodes*; *-n*, *--ntasks*; *--ntasks-per-node*;
*--ntasks-per-gpu*; *--gres*; *-G*, *--gpus*; *--gpus-per-node*;
*--gpus-per-task*; *-c*, *--cpus-per-task*; *--cpus-per-gpu*; *--mincpus*;
*--threads-per-core*; *--hint*; *--exclusive*; *--mem*; *--mem-per-cpu*;
*--mem-per-gpu*.

## rankfit run

Starts _command_ once per rank, with the worlds side by side. In a job it makes
a step for each world, and inherits the job's request. Outside Slurm it starts
processes on this machine's GPUs, or CPU ranks if there are none.

In _command_, *{workers}*, *{world}*, *{world_size}*, *{global_batch}*,
*{micro_batch}*, *{accumulation_steps}*, *{tensor_parallel}* and
*{pipeline_parallel}* are filled in. No shell reads it.

When a rank fails, the rest of its world gets SIGTERM, and SIGKILL 5 s later.
Other worlds go on. A signal reaches the program that handles it once, also
behind a wrapper script or in a container.

*--cpu-bind*=_type_
	*none*, or in a job any of srun's types, in place of rankfit's binding.

*--container-image*=_image_
	In a job: runs the ranks in a container of pyxis's. The image needs nothing
	of rankfit's.

*--container-mounts*=_from_:_to_[,...]
	What else that container sees, as pyxis takes it.

*--container-workdir*=_path_
	The container's working folder. Default: the current folder, which is then
	mounted.

## rankfit search

Runs successive halving over the candidates of a YAML _file_, and gives the
survivors the GPUs of those that drop out. The same command again resumes it.
The manual's _search-file.md_ has the file's keys, and _candidates.md_ says what
a training script must do.

*--json*
	Prints the results as JSON.

*-o*, *--output-dir*=_folder_
	Takes the place of the file's *executor.output_dir*.

*--check*
	Only tries stop, save and resume on the first candidate.

*--prune*
	Removes the checkpoints of candidates that have lost.

*--detach*
	With the *slurm* executor: submits, and returns.

## rankfit status

Shows the search in _folder_, and changes nothing.

*--json*
	Prints the results as JSON.

## rankfit report

Shows where the GPU time went, why, and what to submit next: for a job, a
search's _folder_, or a training log in JSON Lines or CSV. With no argument, for
your last job or run. The manual's _report.md_ has the rules and the fields.

*--json*
	Prints every figure as JSON.

*--html*=_file_
	Writes a page that needs no other file.

*--min-duty*=_duty_
	Exits with 1 unless the duty in steady state reaches this, as 0.5 or 50%.

*--all*
	Prints the GPU-hours lost to waiting for data, by user and partition, over
	the reports that you may read.

*--since*=_date_
	With *--all*: jobs that began on or after 2026-01-31, 2026-01-31T08:00,
	*today*, *yesterday*, or *7d* ago.

*--csv*
	With *--all*: prints CSV.

## rankfit config

*generate* prints a *rankfit.conf*(5) for the live cluster. *check* reads _file_,
or the cluster's, and shows what it means.

*-o*, *--output*=_file_
	With *generate*: writes this file, unless it exists.

*--config*=_file_
	With *check*: the same as giving _file_.

## rankfit doctor

Checks this machine's part of the installation, and gives a fix for each fault.
It changes nothing and needs no root. Its exit status is 1 if it finds an error.

*--role*=_list_
	Checks as *controller*, *login* or *compute*, or several. Default: what Slurm
	takes this machine for.

*--slurm*=_new_
	Checks for a new Slurm, before the restart. _new_ is its prefix, one of its
	programs, or its release.

*--plugins*=_folder_
	Checks the plugins in _folder_, not the installed ones.

*--library*=_folder_
	Checks the backends of the librankfit in _folder_.

*--timeout*=_seconds_
	How long to wait for each answer. Default: 10.

*--json*
	Prints the findings as JSON.

# ENVIRONMENT

rankfit reads these:

*SLURM_CONF*
	_rankfit.conf_ is looked for in this file's folder.

*CUDA_VISIBLE_DEVICES*, *ROCR_VISIBLE_DEVICES*
	The GPUs that ranks outside Slurm may use.

*RANKFIT_BACKEND*
	With *mpi*, ranks are started so that MPI can connect them.

*RANKFIT_REPORT*
	As *--dp-report*, which overrides it.

*XDG_STATE_HOME*
	Without a *ReportDir*, records go to _rankfit_ in this folder. Default:
	_~/.local/state_.

A rank gets these:

*RANK*, *WORLD_SIZE*, *LOCAL_RANK*, *LOCAL_WORLD_SIZE*, *GROUP_RANK*, *GROUP_WORLD_SIZE*, *MASTER_ADDR*, *MASTER_PORT*, *TORCHELASTIC_RUN_ID*
	As torchrun sets them.

*RANKFIT_WORLD*, *RANKFIT_WORKERS*
	The index of its world, and its loader workers: 0 if it does not load.

*RANKFIT_GLOBAL_BATCH*, *RANKFIT_MICRO_BATCH*, *RANKFIT_ACCUMULATION_STEPS*
	If the request has a batch size.

*RANKFIT_TENSOR_PARALLEL*, *RANKFIT_PIPELINE_PARALLEL*
	As requested.

*RANKFIT_RECORDS*
	The folder that its progress records go to.

*OMP_NUM_THREADS*
	1, unless it is set.

# EXIT STATUS

0 if the work is done, 1 if it failed, and 2 for bad input.

# EXAMPLES

Show what two trainings of 4 GPUs need, and run them:

```
rankfit plan --dp-world-sizes=4,4 --dp-workers=6
salloc --dp-world-sizes=4,4 --dp-workers=6 rankfit run -- python train.py
```

# SEE ALSO

*rankfit.conf*(5), *spank_rankfit*(8), *sbatch*(1), *srun*(1)

The manual is in _share/doc/rankfit_ under the installation's prefix. Begin with
_quickstart.md_.
