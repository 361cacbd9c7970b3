launch_needs = [headers_of['lib/launch'], records_dep, binding_dep]
launch_library = static_library(
  'rankfit_launch',
  'broadcast.c',
  'descendants.c',
  'forwarder.c',
  'local.c',
  'measure.c',
  'pass_through.c',
  'placeholders.c',
  'processes.c',
  'pyxis.c',
  'rank_event.c',
  'recipients.c',
  'recording.c',
  'relay.c',
  'run.c',
  'steps.c',
  'supervisor.c',
  'world_result.c',
  dependencies: launch_needs,
  kwargs: library_options,
)
launch_dep = declare_dependency(link_with: launch_library, dependencies: launch_needs)
