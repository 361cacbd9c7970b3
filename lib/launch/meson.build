launch_needs = [headers_of['lib/launch'], records_dep, binding_dep]
launch_library = static_library(
  'rankfit_launch',
  'apptainer.c',
  'descendants.c',
  'forwarder.c',
  'local.c',
  'placeholders.c',
  'processes.c',
  'pyxis.c',
  'recipients.c',
  'recording.c',
  'relay.c',
  'steps.c',
  'supervisor.c',
  'worlds.c',
  dependencies: launch_needs,
  kwargs: library_options,
)
launch_dep = declare_dependency(link_with: launch_library, dependencies: launch_needs)
