progress_test_deps = [rank_dep, dependency('json-c', include_type: 'system')]
progress_reader = static_library('progress_reader', 'reader.c', dependencies: progress_test_deps)

foreach name : ['account', 'safety']
  test(
    'progress ' + name,
    executable(
      name + '_test',
      name + '_test.c',
      link_with: progress_reader,
      dependencies: [progress_test_deps, planner_test_dep],
    ),
    suite: 'progress',
    timeout: 120,
  )
endforeach

progress_on_ranks = executable(
  'on_ranks_test',
  'on_ranks.c',
  link_with: progress_reader,
  dependencies: progress_test_deps,
)
foreach backend, env : environments
  test(
    f'@backend@ progress in collectives',
    launch,
    args: [backend, '2', progress_on_ranks],
    env: env,
    suite: 'progress',
    timeout: 300,
  )
endforeach
