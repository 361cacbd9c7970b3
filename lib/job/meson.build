job_needs = [headers_of['lib/job'], node_dep]
job_library = static_library(
  'rankfit_job',
  'command_line.c',
  'cpus_flag.c',
  'raised_step.c',
  'step_kind.c',
  'submit_flags.c',
  'task_setup.c',
  'world_step.c',
  dependencies: job_needs,
  kwargs: library_options,
)
job_dep = declare_dependency(link_with: job_library, dependencies: job_needs)
