slurm_needs = [headers_of['lib/slurm'], node_dep]
slurm_library = static_library(
  'rankfit_slurm',
  'allocation.c',
  'batch.c',
  'job_facts.c',
  'scontrol.c',
  'site_generate.c',
  'srun.c',
  dependencies: slurm_needs,
  kwargs: library_options,
)
slurm_dep = declare_dependency(link_with: slurm_library, dependencies: slurm_needs)
