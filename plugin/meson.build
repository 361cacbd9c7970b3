# Only the headers: Slurm's own programs supply the symbols when they load a plugin.
slurm_args = []
if get_option('slurm_include_dir') != ''
  slurm_args += ['-isystem', get_option('slurm_include_dir')]
endif
if not cc.has_header('slurm/spank.h', args: slurm_args)
  error('slurm/spank.h is missing: install libslurm-dev, or set -Dslurm_include_dir')
endif
slurm_headers_dep = declare_dependency(compile_args: slurm_args)
plugin_dep = declare_dependency(dependencies: [headers_of['plugin'], job_dep, slurm_headers_dep])

plugin_dir = get_option('libdir') / 'rankfit'

job_submit_sources = files(
  'protocol.c',
  'job_submit/advice_log.c',
  'job_submit/cluster_copy.c',
  'job_submit/job_request.c',
  'job_submit/job_submit_rankfit.c',
  'job_submit/resize.c',
  'job_submit/slurm_limits.c',
  'job_submit/slurm_tables.c',
  'job_submit/submission.c',
)
job_submit_plugin = shared_module(
  'job_submit_rankfit',
  job_submit_sources,
  dependencies: [plugin_dep, threads_dep],
  # Its thread may outlive Slurm's dlclose.
  link_args: '-Wl,-z,nodelete',
  gnu_symbol_visibility: 'hidden',
  name_prefix: '',
  install: true,
  install_dir: plugin_dir,
)

spank_plugin = shared_module(
  'spank_rankfit',
  'protocol.c',
  'spank/advice.c',
  'spank/client_hooks.c',
  'spank/job_lookup.c',
  'spank/neighbours.c',
  'spank/options.c',
  'spank/plan_query.c',
  'spank/pyxis.c',
  'spank/rankfit_command.c',
  'spank/report_closing.c',
  'spank/restart.c',
  'spank/size_warning.c',
  'spank/spank_rankfit.c',
  'spank/srun_step.c',
  'spank/task.c',
  'spank/task_monitor.c',
  'spank/watching.c',
  dependencies: plugin_dep,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'spank/exports.map',
  link_depends: 'spank/exports.map',
  name_prefix: '',
  install: true,
  install_dir: plugin_dir,
)

shared_module(
  'rankfit_bind',
  link_whole: binding_library,
  dependencies: binding_dep,
  name_prefix: '',
  install: true,
  install_dir: plugin_dir,
)

# With a link there, PluginDir need not name a folder that only some machines have.
if get_option('slurm_plugin_dir') != ''
  install_symlink(
    'job_submit_rankfit.so',
    pointing_to: get_option('prefix') / plugin_dir / 'job_submit_rankfit.so',
    install_dir: get_option('slurm_plugin_dir'),
  )
endif

configure_file(
  input: 'spank/plugstack.conf.in',
  output: 'plugstack.conf',
  configuration: {'PLUGIN_DIR': get_option('prefix') / plugin_dir},
  install_dir: get_option('datadir') / 'rankfit',
)
