rankfit-monitor(1)

# NAME

rankfit-monitor - measure a task for rankfit's report

# SYNOPSIS

*rankfit-monitor --version*

# DESCRIPTION

*spank_rankfit*(8), *rankfit run* and *rankfit search* put this program above each
task. It is not for calling by hand, and its other arguments may change.

It runs as the job's user. One process is the task's parent: it passes on signals,
and ends as the task does. A second reads _/proc_ and NVML, and writes the records
that *rankfit report* reads. If that one fails, the task goes on. Where the parent
leads a process group, a third only notes which signals reach it.

*--dp-report=none*, or *Report=none* in *rankfit.conf*(5), runs tasks without it.

# SEE ALSO

*rankfit*(1), *rankfit.conf*(5), *spank_rankfit*(8)

The manual's _report.md_ says what is measured, and where the records lie.
