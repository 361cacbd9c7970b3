sbatch_needs = [headers_of['lib/sbatch'], launch_dep, job_dep]
sbatch_library = static_library(
  'rankfit_sbatch',
  'arguments.c',
  'batch_script.c',
  'plain_flags.c',
  'scontrol_shim.c',
  'shims.c',
  'srun_shim.c',
  'start.c',
  'step_context.c',
  'submission.c',
  dependencies: sbatch_needs,
  kwargs: library_options,
)
sbatch_dep = declare_dependency(link_with: sbatch_library, dependencies: sbatch_needs)
