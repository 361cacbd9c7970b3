dl_dep = dependency('dl')
node_needs = [headers_of['lib/node'], planner_dep, base_dep, dl_dep, threads_dep]
node_library = static_library(
  'rankfit_node',
  'apptainer.c',
  'apptainer_call.c',
  'cgroup.c',
  'environment.c',
  'monitor_client.c',
  'nvml_library.c',
  'nvml_meter.c',
  'probe_folder.c',
  'process.c',
  'procfs.c',
  'rank_setup.c',
  'rendezvous.c',
  'report_settings.c',
  'site_file.c',
  'training_name.c',
  dependencies: node_needs,
  kwargs: library_options,
)
node_dep = declare_dependency(link_with: node_library, dependencies: node_needs)

# Apart from the rest, so that sbatch and slurmctld never load hwloc.
binding_needs = [node_dep, libraries['hwloc']]
binding_library = static_library(
  'rankfit_binding',
  'binding.c',
  'nvml.c',
  'step_binding.c',
  'step_cpus.c',
  dependencies: binding_needs,
  kwargs: library_options,
)
binding_dep = declare_dependency(link_with: binding_library, dependencies: binding_needs)
