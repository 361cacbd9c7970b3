project(
  'rankfit-runtime',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

geometry_dep = declare_dependency(include_directories: 'include')
rankfit_dep = geometry_dep
