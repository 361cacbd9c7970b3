rankfit(1)

# NAME

rankfit - measure, size and start data-parallel training on Slurm

# SYNOPSIS

*rankfit sbatch* [_options_] [_script_ [_argument_...]]++
*rankfit plan* [_options_]++
*rankfit run* [_options_] *--* _command_ [_argument_...]++
*rankfit measure* *--* _command_ [_argument_...]++
*rankfit search* [_options_] _file_++
*rankfit status* [_options_] _folder_++
*rankfit report* [_options_] [_jobid_ | _folder_ | _file_]++
*rankfit prune* *--older-than* _age_ [*--dry-run*]++
*rankfit config generate* [*--output* _file_]++
*rankfit config check* [_file_]++
*rankfit doctor* [_options_]

# DESCRIPTION

This page lists the options. The manual is in _share/doc/rankfit_ under the
installation's prefix; begin with _quickstart.md_, or as an admin with _admin.md_.

A _rank_ is one process of a training, with one GPU. A _world_ is the ranks of one
training.

*-h*, *--help*
	Lists the commands, or after a command its options.

*-V*, *--version*
	Prints the version.

# THE REQUEST

These options work on *rankfit sbatch*, *rankfit plan* and *rankfit run*, and with the
plugins on *sbatch*(1), *srun*(1) and *salloc*(1). _sizing.md_ has their defaults and rules.

*--dp-workers*=_N_|*auto*
	Loader workers for each rank, and a CPU for each. *auto* tunes the count during the run,
	and asks for the CPUs that the same training's last report suggests.

*--dp-loader*=*set*|*force*|*keep*
	Gives those workers to a training loader that has some, also to one that has none,
	or to no loader.

*--dp-world-sizes*=_N_[,_N_...]
	The GPUs of each world. rankfit then lays out the job and starts its ranks.

*--dp-rank-cpus*=_N_
	CPUs for each rank's own threads.

*--dp-global-batch*=_N_, *--dp-micro-batch*=_N_
	Samples per optimizer step, and per forward pass on one rank.

*--dp-tensor-parallel*=_N_, *--dp-pipeline-parallel*=_N_
	Ranks per tensor group, and pipeline stages.

*--dp-search*=_file_
	Sizes the job for *rankfit search* _file_.

*--dp-env*=*torchrun*|*none*
	Whether ranks get torchrun's variables.

*--dp-report*=*summary*|*quiet*|*none*
	Measures the job and prints a summary, only measures it, or does neither. Where the
	site has *ReportOn=gpu*, it does not size a job by itself.

# COMMANDS

## rankfit sbatch

Submits a job with the request's options, on a cluster without rankfit's plugins. It
takes all flags, variables and *#SBATCH* lines of *sbatch*(1), and has its output and
exit status. Where the plugins are installed, it only runs *sbatch*. See _running.md_.

*--dp-workers* and the other options may stand on the command line or in *#SBATCH*
lines, and the command line counts first.

## rankfit plan

Shows what a request would get, without submitting it. It asks Slurm for the
nodes and limits. Where there is no Slurm, it still shows a search's rungs.

*--config*=_file_
	Reads _file_ in place of the cluster's *rankfit.conf*(5). If that describes nodes,
	the plan is for those, and Slurm is not asked.

*--json*
	Prints the plan as JSON.

These mean the same as for *sbatch*(1), but *--exclusive* takes no value:

*-p*, *--partition*; *-N*, *--nodes*; *-n*, *--ntasks*; *--ntasks-per-node*;
*--ntasks-per-gpu*; *--gres*; *-G*, *--gpus*; *--gpus-per-node*;
*--gpus-per-task*; *-c*, *--cpus-per-task*; *--cpus-per-gpu*; *--mincpus*;
*--threads-per-core*; *--hint*; *--exclusive*; *--mem*; *--mem-per-cpu*;
*--mem-per-gpu*; *-C*, *--constraint*; *-w*, *--nodelist*; *-x*, *--exclude*;
*--reservation*; *-q*, *--qos*; *-A*, *--account*.

## rankfit run

Starts _command_ once for each rank, in a job or on this machine. It needs neither
plugin if you give it the request. _running.md_ has the placeholders, the ranks'
variables and the signals.

*--cpu-bind*=_type_
	Replaces rankfit's binding with *none*, or in a job with any of srun's types.

*--container-image*=_image_
	In a job, runs the ranks in this image through pyxis.

*--container-mounts*=_from_:_to_[,...]
	What else the container sees. The folder of records is added.

*--container-workdir*=_path_
	The container's working folder. By default, the current folder is mounted and used.

## rankfit measure

Runs _command_ unchanged, measures it, and prints the summary at its end. It needs no
plugin, and works on a workstation, in a batch script and after *srun*(1). The exit
status is the command's. rankfit stays as its parent, so _command_ does not lead its
process group. See _report.md_.

## rankfit search

Runs the search that _file_ describes, or resumes it. See _search.md_.

*--json*
	Prints the results as JSON.

*-o*, *--output-dir*=_folder_
	Overrides the file's *executor.output_dir*.

*--check*
	Trains the first candidate to the second rung three times: unbroken, through a
	checkpoint and a SIGTERM, and at another world size. Resuming and resizing each
	get a verdict. It fails if a metric differs from the unbroken one, or if the
	checkpoint was not read.

*--tolerance*=_share_
	By how much *--check* lets the metrics differ, as *5%* or *0.05*. The default
	is 1%.

*--prune*
	Removes the checkpoints of candidates that have lost, during the search or
	after it. The winner and the baselines keep theirs.

*--detach*
	With the *slurm* executor, submits and returns.

## rankfit status

Shows the search in _folder_, and changes nothing.

*--json*
	Prints the results as JSON.

*--html*=_file_
	Writes a page with the standings, the learning curves and the metric against each
	parameter. With *-*, it goes to the standard output.

## rankfit report

Shows where the GPU time went, by default in your last job or run. See _report.md_.

*--json*
	Prints every figure as JSON.

*--html*=_file_
	Writes a page that needs no other file.

*--min-duty*=_duty_
	Exits with 1 unless duty reaches this, given as 0.5 or 50%. GPUs that the job
	never used count as 0. A job that failed, hangs or mostly left its GPUs idle
	never passes.

*--watch*
	Follows a job that runs or waits, until it ends. On a terminal the report is drawn
	anew; elsewhere it is repeated at growing intervals. It takes no other option.

*--all*
	Sums up all reports that you may read: by user and partition, the GPU-hours lost
	by cause, the users and jobs that lost most, idle GPU-hours and energy. A job
	that still runs counts up to its latest record. With *--html*, only you can read
	a new page, as it names users' jobs.

*--since*=_date_
	With *--all*, counts only jobs that began since then, given as 2026-01-31,
	2026-01-31T08:00, *today*, *yesterday*, or an age such as *12h*, *7d* or *8w*.

*--by*=*user*|*partition*|*cause*|*job*
	With *--all*, shows only that table, with every row: as text, CSV or JSON.

*--csv*
	With *--all*, prints CSV: by user and partition, unless *--by* names a table.

*--prometheus*
	With *--all*, prints gauges for node_exporter's textfile collector.

## rankfit prune

Removes the records of your old jobs. Each keeps its summary, so its report, the totals and
the choice of workers go on working. Jobs that still run, and those of a search, keep their
records.

*--older-than*=_age_
	Takes the jobs whose last record is older than this, given as 12h, 30d or 8w.

*--dry-run*
	Lists those jobs, and removes nothing.

## rankfit config

*generate* prints a *rankfit.conf*(5) to start from, with the default policy.
*check* shows what _file_ means, by default the cluster's. Neither needs Slurm. *check* warns
of a repeated key, a node with fewer cores than GPUs, and a *PortRange* within the
kernel's ephemeral ports, but exits with 0 for those.

*-o*, *--output*=_file_
	With *generate*, writes this file, unless it exists.

*--config*=_file_
	With *check*, the same as giving _file_.

## rankfit doctor

Checks this machine's part of the installation, and exits with 1 if it finds an
error. See _admin.md_. If pip has installed the command, it checks its own parts in
place of the plugins, and refuses *--slurm* and *--plugins*. See _install.md_.

*--role*=_list_
	Checks as *controller*, *login* or *compute*, or several. By default, the role is
	what Slurm takes this machine for.

*--slurm*=_new_
	Checks for a new Slurm, given as its prefix, one of its programs or its release.

*--plugins*=_folder_
	Checks the plugins in _folder_, not the installed ones.

*--library*=_folder_
	Checks the backends of the librankfit in _folder_, such as _site-packages/rankfit_.

*--timeout*=_seconds_
	How long to wait for each answer. Default: 10.

*--json*
	Prints the findings as JSON.

# ENVIRONMENT

*SLURM_CONF*
	_rankfit.conf_ is looked for in this file's folder.

*CUDA_VISIBLE_DEVICES*, *ROCR_VISIBLE_DEVICES*
	The GPUs that ranks outside Slurm may use.

*RANKFIT_BACKEND*
	With *mpi*, ranks are started so that MPI can connect them.

*RANKFIT_REPORT*
	The default of *--dp-report*. *rankfit measure* obeys it too.

*XDG_STATE_HOME*
	Without a *ReportDir*, records go to _rankfit_ in this folder. Default:
	_~/.local/state_. A job of *rankfit sbatch* has its *srun* there too.

# EXIT STATUS

0 if the work is done, 1 if it failed, and 2 for bad input or a refused request.
*rankfit sbatch* and *rankfit measure* have the status of what they run.

# EXAMPLES

Show what two trainings of 4 GPUs need, and run them:

```
rankfit plan --dp-world-sizes=4,4 --dp-workers=6
salloc --dp-world-sizes=4,4 --dp-workers=6 rankfit run -- python train.py
```

# SEE ALSO

*rankfit.conf*(5), *spank_rankfit*(8), *sbatch*(1), *srun*(1)
