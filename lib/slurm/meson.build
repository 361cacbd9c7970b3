slurm_needs = [headers_of['lib/slurm'], node_dep]
slurm_library = static_library(
  'rankfit_slurm',
  'accounting.c',
  'allocation.c',
  'batch.c',
  'cluster_text.c',
  'job_facts.c',
  'planning.c',
  'scontrol.c',
  'srun.c',
  dependencies: slurm_needs,
  kwargs: library_options,
)
slurm_dep = declare_dependency(link_with: slurm_library, dependencies: slurm_needs)
