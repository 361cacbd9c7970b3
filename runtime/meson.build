project(
  'rankfit-runtime',
  'c',
  version: files('VERSION'),
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
fs = import('fs')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRANKFIT_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wformat=2',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wvla',
  language: 'c',
)

geometry_dep = declare_dependency(include_directories: 'include')

# At -O2 gcc vectorises only loops of a known length.
vectorise = get_option('optimization') == '2' ? ['-O3'] : []

library_folder = get_option('libdir')
if get_option('wheel')
  python = import('python').find_installation(pure: false)
  library_folder = python.get_install_dir() / 'rankfit'
endif

# Each folder is a library that has only the headers of its dependencies on its include path, so an
# include that points the wrong way does not compile. They are listed from the bottom up.
parts = []
part_options = {'c_args': vectorise, 'pic': true}
foreach folder : ['common', 'progress', 'core', 'training', 'float8']
  subdir(folder)
endforeach

# A wheel cannot hold links, so there the library has no version in its name.
library_version = get_option('wheel') ? {} : {'version': meson.project_version(), 'soversion': '0'}
librankfit = shared_library(
  'rankfit',
  link_whole: parts,
  dependencies: [common_dep, cc.find_library('dl', required: false), cc.find_library('m')],
  # nodelete: the background thread outlives a dlclose.
  link_args: ['-Wl,-z,nodelete', '-Wl,--version-script=' + meson.current_source_dir() / 'rankfit.map'],
  link_depends: 'rankfit.map',
  install: true,
  install_dir: library_folder,
  kwargs: library_version,
)
rankfit_dep = declare_dependency(link_with: librankfit, dependencies: geometry_dep)

if not get_option('wheel')
  install_headers(
    'include/rankfit.h',
    'include/rankfit_candidate.h',
    'include/rankfit_collectives.h',
    'include/rankfit_float8.h',
    'include/rankfit_geometry.h',
    'include/rankfit_progress.h',
    'include/rankfit_training.h',
  )
  import('pkgconfig').generate(
    librankfit,
    description: 'Groups, collectives and keyed batch broadcast for data-parallel training',
    install_dir: get_option('libdir') / 'pkgconfig',
  )
endif

# The backends are built here, not in their folders, as librankfit looks for them beside itself.
subdir('backends')
subdir('float8/cuda')
foreach name, backend : backends
  shared_module(
    'rankfit-' + name,
    c_args: vectorise,
    implicit_include_directories: false,
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: library_folder,
    kwargs: backend,
  )
endforeach

subdir('python')
summary({'nccl': 'nccl' in backends, 'mpi': 'mpi' in backends}, section: 'Backends', bool_yn: true)
summary('CUDA kernels', 'float8' in backends, section: 'Float8', bool_yn: true)
