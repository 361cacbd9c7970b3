monitor_dep = declare_dependency(dependencies: [headers_of['agent'], records_dep])
monitor_program = executable(
  'rankfit-monitor',
  'accounting.c',
  'ending.c',
  'gpus.c',
  'identify.c',
  'main.c',
  'memory.c',
  'node.c',
  'record.c',
  'suspension.c',
  'task.c',
  'threads.c',
  'tree.c',
  dependencies: monitor_dep,
  install: true,
)
