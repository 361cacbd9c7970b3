project(
  'rankfit',
  'c',
  version: files('runtime/VERSION'),
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
is_wheel = get_option('wheel')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRF_VERSION="@0@"'.format(meson.project_version()),
  '-DRF_BINDIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
  '-DRF_LIBDIR="@0@"'.format(get_option('prefix') / get_option('libdir')),
  '-DRF_SLURM_CONF_DIR="@0@"'.format(get_option('slurm_conf_dir')),
  '-DRF_DATADIR="@0@"'.format(get_option('prefix') / get_option('datadir')),
  '-DRF_IS_WHEEL=@0@'.format(is_wheel.to_int()),
  '-Wshadow',
  '-Wformat=2',
  '-Wstrict-prototypes',
  '-Wmissing-prototypes',
  '-Wvla',
  language: 'c',
)

subdir('lib')

# runtime/ is a project of its own, so that it builds without Slurm or hwloc.
runtime = subproject('runtime')
rankfit_dep = runtime.get_variable('rankfit_dep')
geometry_dep = runtime.get_variable('geometry_dep')
line_file_dep = runtime.get_variable('line_file_dep')
math_dep = cc.find_library('m')
threads_dep = dependency('threads')
library_options = {'gnu_symbol_visibility': 'hidden', 'pic': true}

# In a wheel, the programs and the probe lie side by side in a package of their own.
program_dir = get_option('bindir')
probe_dir = get_option('datadir') / 'rankfit-probe'
if is_wheel
  program_dir = runtime.get_variable('python').get_install_dir() / 'rankfit_slurm'
  probe_dir = program_dir / 'rankfit-probe'
endif

# An include names its header from the root, but the root is on no include path. Each folder's
# headers are linked under an include folder of their own, which only its dependents get. So an
# include that points the wrong way does not compile.
layers = {'text': ['lib/base/arithmetic.h', 'lib/base/text.h', 'lib/base/typography.h']}
folders = [
  'lib/base',
  'planner',
  'lib/node',
  'lib/job',
  'lib/slurm',
  'lib/records',
  'lib/launch',
  'lib/sbatch',
  'lib/search',
  'lib/report',
  'lib/doctor',
  'cli',
  'agent',
]
folders += is_wheel ? [] : ['plugin']
planner_parts = ['request', 'cluster', 'sizing', 'ranks', 'rungs']
foreach folder : folders + ['tests']
  layers += {folder: [folder]}
endforeach
foreach part : planner_parts
  layers += {'planner' / part: ['planner' / part]}
endforeach
headers_of = {}
foreach layer, paths : layers
  include = 'include' / layer.underscorify()
  foreach path : paths
    run_command(
      'sh',
      '-ec',
      'mkdir -p "${1%/*}"; ln -srfT "$0" "$1"',
      meson.project_source_root() / path,
      meson.project_build_root() / include / path,
      check: true,
    )
  endforeach
  headers_of += {layer: declare_dependency(compile_args: '-iquote' + include)}
endforeach

foreach folder : folders
  subdir(folder)
endforeach
if is_wheel
  subdir_done()
endif
subdir('docs')
subdir('contrib/examples')
subdir('contrib/bench/collectives')
subdir('contrib/bench/job_submit')
subdir('contrib/bench/progress')
subdir('contrib/bench/report')
check_dep = dependency('check', required: get_option('tests'))
if check_dep.found()
  subdir('tests')
endif
