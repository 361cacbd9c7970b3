dl_dep = dependency('dl')
hwloc_dep = dependency('hwloc', version: '>=2.1')

host_library = static_library(
  'rankfit_host',
  'monitor_start.c',
  'nvml_library.c',
  'process.c',
  'rendezvous.c',
  'report_settings.c',
  'site_file.c',
  c_args: [
    '-DRF_SLURM_CONF_DIR="@0@"'.format(get_option('slurm_conf_dir')),
    '-DRF_BINDIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
  ],
  dependencies: [planner_dep, dl_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
host_dep = declare_dependency(link_with: host_library, dependencies: [planner_dep, dl_dep])

# Apart from the rest, so that sbatch and slurmctld never load hwloc.
binding_library = static_library(
  'rankfit_binding',
  'binding.c',
  'nvml.c',
  'step_binding.c',
  'step_cpus.c',
  dependencies: [host_dep, hwloc_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
binding_dep = declare_dependency(
  link_with: binding_library,
  dependencies: [host_dep, hwloc_dep],
)
