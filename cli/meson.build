cli_needs = [headers_of['cli'], search_dep, sbatch_dep, report_dep, doctor_dep]
cli_library = static_library(
  'rankfit_cli',
  'arguments.c',
  'config_command.c',
  'doctor_command.c',
  'measure_command.c',
  'plan_command.c',
  'plan_flags.c',
  'plan_view.c',
  'prune_command.c',
  'report_command.c',
  'report_inner_commands.c',
  'report_job.c',
  'report_page.c',
  'report_totals.c',
  'report_watch.c',
  'run_command.c',
  'say.c',
  'sbatch_command.c',
  'sbatch_inner_commands.c',
  'search_command.c',
  'search_inner_commands.c',
  'start_rank_command.c',
  'status_command.c',
  dependencies: cli_needs,
  kwargs: library_options,
)
cli_dep = declare_dependency(link_with: cli_library, dependencies: cli_needs)

command_needs = [cli_dep]
if is_wheel
  install_data('rankfit_slurm/__init__.py', install_dir: program_dir)
  # A job need not have the environment in which pip found the libraries, such as conda's.
  command_needs += declare_dependency(
    link_args: ['-Wl,--enable-new-dtags', '-Wl,-rpath,' + ':'.join(library_folders)],
  )
else
  install_data(
    'completion.bash',
    rename: 'rankfit',
    install_dir: get_option('datadir') / 'bash-completion' / 'completions',
  )
endif

executable(
  'rankfit',
  'main.c',
  dependencies: command_needs,
  build_rpath: is_wheel ? '' : meson.global_build_root() / 'subprojects/runtime', # for the doctor
  install: true,
  install_dir: program_dir,
)
