rankfit.conf(5)

# NAME

rankfit.conf - a site's policy for rankfit

# DESCRIPTION

_rankfit.conf_ is optional. Without it, every key has its default. Nodes,
partitions and their limits come from Slurm.

The file lies beside _slurm.conf_: in the folder of *$SLURM_CONF*, or else in
_/etc/slurm_ or the folder that the build named. The controller plans jobs with it,
login nodes use it for *rankfit plan* and *rankfit sbatch*, and both they and compute
nodes for *ReportDir*, *Report* and *ReportOn*.

A change applies to the next submission, with no restart. While the file is
broken, jobs with *--dp-world-sizes* or *--dp-search* are refused. All other jobs
are submitted unchanged.

# EXAMPLES

```
MaxCpusPerGpu=12
PartitionName=debug MaxWorldSize=2
PartitionName=mixed GpuType=a100 MaxCpusPerGpu=8
PartitionName=mixed GpuType=h100 OnExcess=reject
```

# THE POLICY

*Mode*=*enforce*|*advise*
	*advise* shows and logs the plan, and changes no job. It still refuses a
	malformed option. A job with *--dp-world-sizes* or *--dp-search* is also refused
	if it is heterogeneous, or while this file is broken. A job for several
	partitions is only advised if all of them are set so. Default: *enforce*.

*MaxCpusPerGpu*=_N_|*UNLIMITED*
	The most CPUs that a plan takes for each GPU. A user's own CPU flags may ask
	for more. Default: *UNLIMITED*.

*OnExcess*=*share*|*reduce*|*reject*
	What happens when the workers need more CPUs than the node has, or than
	*MaxCpusPerGpu* allows: they share what there is, they are reduced to what
	fits, or the job is refused. Default: *share*.

*MaxWorldSize*=_N_|*UNLIMITED*
	The largest world in *--dp-world-sizes*. Default: *UNLIMITED*.

*OverheadCpus*=_N_
	CPUs per node for starting the worlds, in a job of several worlds or a search.
	Default: 1.

*CpuUnit*=*thread*|*core*
	What one worker gets. Default: *thread*.

*DefaultWorkers*=_N_
	The workers of a job without *--dp-workers*. Default: as many as fit a GPU's
	even share of the node.

*RankCpus*=_N_
	A rank's own CPUs in a job without *--dp-rank-cpus*. Default: 0.

*PortRange*=_first_-_last_
	Where *MASTER_PORT* comes from. A world takes an even port and the next one.
	Default: 20000-28999, which avoids Linux's ephemeral ports and PyTorch's own.

*ReportDir*=_path_
	The folder for jobs' records, which all nodes must share. Give it to root and
	an admin group, with mode 3773. Default: each user's _~/.local/state/rankfit_.

*Report*=*summary*|*quiet*|*none*
	The default of *--dp-report*. Default: *summary*.

*ReportOn*=*dp*|*gpu*
	Which jobs are measured: those with a *--dp-* option, or every job with a GPU. A job
	without the options is only watched, and gets a summary only if it has trained.
	Compute nodes and login nodes read this key. Default: *dp*.

# A PARTITION'S LINE

*PartitionName*=_name_
	As in _slurm.conf_. A partition without a line has the keys that stand alone.

*Default*=*YES*|*NO*
	A job with *--dp-world-sizes* or *--dp-search* that names no partition is sent
	to this one. Without this key, that is Slurm's default partition if it has
	GPUs, or else the only one that has. A job that keeps its tasks is not sent
	anywhere: if Slurm's default has no GPUs, it is sized for this one, or else to
	fit every partition.

*GpuType*=_name_
	The line is for jobs that name this GPU type. A line without a type serves all
	other jobs. If there is no such line, this one also serves those, on the nodes
	that have the type.

# NODES, WITHOUT A CLUSTER

These keys let *rankfit plan --config* plan for nodes that it cannot ask Slurm
about, with a line for each GPU type. They also count where Slurm does not answer
the command. The controller ignores them.

*Exclusive*=*YES*|*NO*
	*YES* where Slurm has *OverSubscribe=EXCLUSIVE*. Default: *NO*.

*Nodes*=_N_
	The number of nodes, not a host list. Default: no limit.

*CpusPerNode*=_N_
	The CPUs that jobs can have on a node, as Slurm counts them, up to 16,384.

*ThreadsPerCore*=_N_
	How many of those CPUs make a core, up to 16. Default: 1.

*GpusPerNode*=_N_
	Up to 64. A line describes nodes if it has this key and *CpusPerNode*.

*MemoryPerNode*=_size_, *DefMemPerCpu*=_size_, *MaxMemPerCpu*=_size_, *DefCpuPerGpu*=_N_
	The memory that jobs can have on a node, and Slurm's settings of those names.
	A size is in MiB, or a whole number with *K*, *M*, *G* or *T*.

# SYNTAX

The syntax is that of *slurm.conf*(5), without *Include*. Keys and keywords ignore
case, and a value with spaces needs quotes. *#* starts a comment unless a backslash
precedes it, and a backslash at the end of a line continues the line. The last of
a repeated key counts.

*PartitionName* starts a partition line, and *Default* and *GpuType* stand only there.
Any other key may also stand alone, for all partitions. Under a partition line it
must not be indented, as it would look like a key of that line. A partition
line overrides an earlier *PartitionName=DEFAULT* line, and both override the keys
that stand alone.

The file is UTF-8 or UTF-16. No-break spaces, curly quotes and en dashes count as
the plain characters. It holds at most 1 MiB and 1,024 partition lines, and a name
has at most 63 bytes.

# SEE ALSO

*rankfit*(1), *spank_rankfit*(8), *slurm.conf*(5)
