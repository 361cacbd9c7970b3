executable('train_a_week', 'train_a_week.c', 'fast_clock.c', dependencies: rankfit_dep)
executable(
  'monitor_a_week',
  'monitor_a_week.c',
  'fast_clock.c',
  objects: monitor_program.extract_objects('gpus.c', 'identify.c', 'memory.c', 'node.c', 'record.c'),
  dependencies: monitor_dep,
)
