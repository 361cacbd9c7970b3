rankfit.conf(5)

# NAME

rankfit.conf - a cluster's GPU partitions and limits, for rankfit

# DESCRIPTION

_rankfit.conf_ lies beside _slurm.conf_: in the folder of *$SLURM_CONF*, or else in
_/etc/slurm_ or the folder that the build named. The controller plans jobs with it,
login nodes need it for *rankfit plan*, and both they and compute nodes for
*ReportDir*, *Report* and *ReportOn*.

A change applies to the next submission, with no restart. While the file is
missing or broken, jobs with *--dp-world-sizes* or *--dp-search* are refused. All
other jobs are submitted unchanged.

# EXAMPLES

```
OnExcess=share
PartitionName=gpu Default=YES Nodes=2 CpusPerNode=32 GpusPerNode=4 MaxCpusPerGpu=8
PartitionName=mixed GpuType=a100 Nodes=3 CpusPerNode=64 ThreadsPerCore=2 GpusPerNode=4
PartitionName=mixed GpuType=h100 Nodes=1 CpusPerNode=96 GpusPerNode=8 OnExcess=reject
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

# THE PARTITION

*rankfit config generate* writes these keys, with a line for each GPU type of each
partition. Where nodes differ, it describes the smallest.

*PartitionName*=_name_
	As in _slurm.conf_. A job with *--dp-world-sizes* or *--dp-search* is refused
	for a partition that has no line.

*Default*=*YES*|*NO*
	A job that names no partition is planned for this one, and with
	*--dp-world-sizes* or *--dp-search* is also sent there. Default: *YES* if it is the
	only one. With no default, a job that keeps its tasks is sized to fit every line.

*GpuType*=_name_
	The GPU type that this line describes. A line without a type serves all other
	jobs. If there is no such line, a job that names no type is sized to fit every
	type that can hold it.

*Exclusive*=*YES*|*NO*
	*YES* where Slurm has *OverSubscribe=EXCLUSIVE*. Default: *NO*.

*Nodes*=_N_
	The number of nodes, not a host list. Default: no limit.

*CpusPerNode*=_N_
	The CPUs that jobs can have on a node, as Slurm counts them, up to 16,384. Required.

*ThreadsPerCore*=_N_
	How many of those CPUs make a core, up to 16. Default: 1.

*GpusPerNode*=_N_
	Up to 64. Required.

*MemoryPerNode*=_size_, *DefMemPerCpu*=_size_, *MaxMemPerCpu*=_size_, *DefCpuPerGpu*=_N_
	The memory that jobs can have on a node, and Slurm's settings of those names.
	They enforce nothing. Without them, a resized job can get fewer CPUs than
	Slurm's default, or be refused for its memory. A size is in MiB, or a whole
	number with *K*, *M*, *G* or *T*.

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
