monitor_dep = declare_dependency(dependencies: [headers_of['agent'], records_dep])
monitor_program = executable(
  'rankfit-monitor',
  'accounting.c',
  'gpus.c',
  'journal.c',
  'kinds.c',
  'main.c',
  'memory.c',
  'sampler.c',
  'threads.c',
  'tree.c',
  dependencies: monitor_dep,
  install: true,
)
