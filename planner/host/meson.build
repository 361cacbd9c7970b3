dl_dep = dependency('dl')
hwloc_dep = dependency('hwloc', version: '>=2.1')

host_library = static_library(
  'rankfit_host',
  'process.c',
  'rendezvous.c',
  'site_file.c',
  c_args: '-DRF_SLURM_CONF_DIR="@0@"'.format(get_option('slurm_conf_dir')),
  dependencies: planner_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
host_dep = declare_dependency(link_with: host_library, dependencies: planner_dep)

# Apart from the rest, so that sbatch and slurmctld never load hwloc.
binding_library = static_library(
  'rankfit_binding',
  'binding.c',
  'nvml.c',
  'step_binding.c',
  'step_cpus.c',
  dependencies: [planner_dep, hwloc_dep, dl_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
binding_dep = declare_dependency(
  link_with: binding_library,
  dependencies: [planner_dep, hwloc_dep, dl_dep],
)
