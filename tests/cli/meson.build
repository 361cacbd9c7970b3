test(
  'search_file',
  executable(
    'search_file_test',
    'search/search_file_test.c',
    dependencies: [planner_test_dep, cli_dep],
  ),
  suite: 'cli',
  timeout: 120,
)

test(
  'duty_log',
  executable(
    'duty_log_test',
    'report/duty_log_test.c',
    dependencies: [planner_test_dep, cli_dep],
  ),
  suite: 'cli',
  timeout: 120,
)

executable(
  'render_page',
  'report/render_page.c',
  dependencies: [cli_dep, dependency('json-c', include_type: 'system')],
)
