test(
  'monitor_record',
  executable(
    'record_test',
    'record_test.c',
    objects: monitor_program.extract_objects(
      'gpus.c',
      'identify.c',
      'memory.c',
      'node.c',
      'record.c',
      'suspension.c',
    ),
    dependencies: [planner_test_dep, monitor_dep],
  ),
  suite: 'monitor',
  timeout: 120,
)
