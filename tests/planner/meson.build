planner_promises_dep = declare_dependency(
  link_with: static_library('planner_promises', 'support/promises.c', dependencies: planner_dep),
  dependencies: planner_dep,
)

planner_test_support = static_library(
  'planner_test_support',
  'support/job.c',
  'support/suite.c',
  dependencies: [check_dep, planner_dep],
)
planner_test_dep = declare_dependency(
  link_with: planner_test_support,
  dependencies: [check_dep, planner_dep, planner_promises_dep],
)
foreach name : [
  'describe',
  'encoding',
  'gpus',
  'launchers',
  'layout',
  'nodelist',
  'partitions',
  'placement',
  'plan',
  'raising',
  'rank_environment',
  'refusal',
  'request',
  'search',
  'shares',
  'site',
  'sizing',
  'steps',
  'text',
]
  test(
    name,
    executable(name + '_test', name + '_test.c', dependencies: planner_test_dep),
    suite: 'planner',
    timeout: 120,
  )
endforeach

test(
  'no_memory',
  executable(
    'no_memory_test',
    'no_memory_test.c',
    'host/machine.c',
    dependencies: [planner_test_dep, host_dep, binding_dep],
    link_args: [
      '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free',
      '-Wl,--wrap=hwloc_bitmap_alloc,--wrap=hwloc_bitmap_dup,--wrap=hwloc_bitmap_free',
    ],
  ),
  suite: 'planner',
  timeout: 120,
)

subdir('host')
