planner_test_needs = [headers_of['tests'], planner_dep]
planner_promises_dep = declare_dependency(
  link_with: static_library('promises', 'support/cluster.c', 'support/promises.c', dependencies: planner_test_needs),
  dependencies: planner_test_needs,
)

planner_test_support = static_library(
  'planner_test_support',
  'support/job.c',
  'support/suite.c',
  dependencies: [check_dep, planner_test_needs],
)
planner_test_dep = declare_dependency(
  link_with: planner_test_support,
  dependencies: [check_dep, planner_promises_dep],
)
foreach path : [
  'cluster/limits',
  'cluster/node_set',
  'cluster/partitions',
  'cluster/shapes',
  'ranks/encoding',
  'ranks/launchers',
  'ranks/rank_environment',
  'ranks/shares',
  'ranks/steps',
  'request/gpus',
  'request/nodelist',
  'request/request',
  'request/site',
  'rungs/search',
  'sizing/describe',
  'sizing/layout',
  'sizing/placement',
  'sizing/plan',
  'sizing/raising',
  'sizing/refusal',
  'sizing/sizing',
]
  name = path.split('/')[1]
  test(
    name,
    executable(name + '_test', path + '_test.c', dependencies: planner_test_dep),
    suite: 'planner',
    timeout: 120,
  )
endforeach

test(
  'no_memory',
  executable(
    'no_memory_test',
    'no_memory_test.c',
    '../lib/node/machine.c',
    dependencies: [planner_test_dep, binding_dep],
    link_args: [
      '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free',
      '-Wl,--wrap=hwloc_bitmap_alloc,--wrap=hwloc_bitmap_dup,--wrap=hwloc_bitmap_free',
    ],
  ),
  suite: 'planner',
  timeout: 120,
)
