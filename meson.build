project(
  'rankfit',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRF_DATADIR="@0@"'.format(get_option('prefix') / get_option('datadir')),
  '-Wshadow',
  '-Wformat=2',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wvla',
  language: 'c',
)

# runtime/ is a project of its own, so that it builds without Slurm or hwloc.
runtime = subproject('runtime')
rankfit_dep = runtime.get_variable('rankfit_dep')
geometry_dep = runtime.get_variable('geometry_dep')
line_file_dep = runtime.get_variable('line_file_dep')
check_dep = dependency('check', required: get_option('tests'))

root_include = include_directories('.')

subdir('planner')
subdir('cli')
subdir('docs')
subdir('plugin')
subdir('agent/probe')
subdir('contrib/examples')
subdir('contrib/bench/collectives')
subdir('contrib/bench/job_submit')
subdir('contrib/bench/progress')
if check_dep.found()
  subdir('tests')
endif
