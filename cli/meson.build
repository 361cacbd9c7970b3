cli_library = static_library(
  'rankfit_cli',
  'arguments.c',
  'command.c',
  'config/config_command.c',
  'config/generate.c',
  'launch/allocation.c',
  'launch/local.c',
  'launch/placeholders.c',
  'launch/processes.c',
  'launch/relay.c',
  'launch/run_command.c',
  'launch/start_rank.c',
  'launch/steps.c',
  'launch/supervisor.c',
  'launch/worlds.c',
  'plan_command.c',
  'plan_flags.c',
  'scontrol.c',
  dependencies: [host_dep, binding_dep, dependency('json-c', include_type: 'system')],
)
cli_dep = declare_dependency(link_with: cli_library, dependencies: [host_dep, binding_dep])

executable(
  'rankfit',
  'main.c',
  c_args: '-DRF_VERSION="@0@"'.format(meson.project_version()),
  dependencies: cli_dep,
  install: true,
)
