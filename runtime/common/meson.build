common_needs = [geometry_dep, dependency('threads')]
common_dep = declare_dependency(
  link_with: static_library(
    'rankfit-common',
    'call_with_timeout.c',
    'clock.c',
    'dtype.c',
    'failure.c',
    'launch.c',
    dependencies: common_needs,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  include_directories: '.',
  dependencies: common_needs,
)
