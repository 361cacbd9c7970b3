rankfit.conf(5)

# NAME

rankfit.conf - a cluster's GPU partitions and limits, for rankfit

# DESCRIPTION

_rankfit.conf_ lies beside _slurm.conf_: in the folder of *$SLURM_CONF*, else in
_/etc/slurm_ or the folder that the build named. The controller needs it, and so
does any machine on which users run *rankfit plan*. Configless Slurm does not
distribute it.

*rankfit config generate* writes one for the live cluster, and *rankfit config
check* shows what one means.

A change applies to the next submission, with no restart. While the file is
missing or broken, jobs with *--dp-* options are refused with the file and the
line, and other jobs run.

# SYNTAX

The syntax is that of *slurm.conf*(5), without *Include*. Keys and keywords are
case-blind, *#* starts a comment, and a backslash at the end of a line continues
it. The last of a repeated key counts.

*PartitionName* starts a partition line, and *Default* and *GpuType* stand only
there. Every other key may also stand alone, for all partitions. A partition
line overrides an earlier *PartitionName=DEFAULT* line, and both override the
keys that stand alone.

Memory is in MiB, or a whole number with *K*, *M*, *G* or *T*.

# THE PARTITION

*PartitionName*=_name_
	As in _slurm.conf_. A *--dp-* job for a partition without a line is refused.

*Default*=*YES*|*NO*
	The partition takes the *--dp-* jobs that name none. Default: *YES* if it is
	the only one.

*GpuType*=_name_
	The GPU type that this line describes. A mixed partition has a line for each.

*Exclusive*=*YES*|*NO*
	*YES* where Slurm has *OverSubscribe=EXCLUSIVE*. Default: *NO*.

*Nodes*=_N_
	The number of nodes, not a host list. Default: no limit.

*CpusPerNode*=_N_
	The CPUs that jobs can have on a node, as Slurm counts them. Required.

*ThreadsPerCore*=_N_
	How many of those CPUs make a core. Default: 1.

*GpusPerNode*=_N_
	Required.

*MemoryPerNode*=_size_, *DefMemPerCpu*=_size_, *MaxMemPerCpu*=_size_
	The memory that jobs can have on a node, and Slurm's settings of those
	names. They enforce nothing: they let the plan show a job's memory, and
	count the CPUs that Slurm adds for it.

*DefCpuPerGpu*=_N_
	Slurm's setting of that name, so that a job that has its CPUs from it is
	left as it is.

# THE POLICY

*Mode*=*enforce*|*advise*
	*advise* says what would change, logs it, and changes nothing. Default:
	*enforce*.

*MaxCpusPerGpu*=_N_|*UNLIMITED*
	The most CPUs that a plan takes for each GPU. A user's own CPU flags may ask
	for more. Default: *UNLIMITED*.

*OnExcess*=*share*|*reduce*|*reject*
	For workers that need more than the node or that cap: let them share what
	there is, start fewer, or refuse the job. Default: *share*.

*MaxWorldSize*=_N_|*UNLIMITED*
	The largest world. Default: *UNLIMITED*.

*OverheadCpus*=_N_
	CPUs per node for starting the worlds, in a job of several or a search.
	Default: 1.

*CpuUnit*=*thread*|*core*
	What one worker gets. Default: *thread*.

*DefaultWorkers*=_N_
	The workers of a job without *--dp-workers*. Default: as many as fit a GPU's
	even share of the node.

*RankCpus*=_N_
	A rank's own CPUs in a job without *--dp-rank-cpus*. Default: 0.

*PortRange*=_first_-_last_
	Where *MASTER_PORT* comes from. A world takes an even port and the next. They
	must be open between the compute nodes. Default: 20000-28999.

*ReportDir*=_path_
	The folder for jobs' records, which all nodes must share. Give it to root and
	an admin group, with mode 3773. Default: each user's _~/.local/state/rankfit_.

*Report*=*summary*|*quiet*|*none*
	For a job without *--dp-report*: measure it and end its output with a
	summary, only measure it, or do neither. Default: *summary*.

# EXAMPLES

```
Mode=enforce
OnExcess=share
PartitionName=gpu Default=YES Nodes=2 CpusPerNode=32 GpusPerNode=4
PartitionName=big Nodes=8 CpusPerNode=96 GpusPerNode=8 OnExcess=reject
```

# SEE ALSO

*rankfit*(1), *spank_rankfit*(8), *slurm.conf*(5)
