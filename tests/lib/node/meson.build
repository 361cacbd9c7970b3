nvml_stand_in_needs = [headers_of['tests'], node_dep.partial_dependency(compile_args: true)]
# Has the real library's name, so that dlopen finds it in a program that is linked to it.
nvml_stand_in = shared_library(
  'nvidia-ml',
  'nvml_stand_in.c',
  soversion: '1',
  dependencies: nvml_stand_in_needs,
)
shared_module('old-nvml', 'nvml_stand_in.c', c_args: '-DOLD_DRIVER', dependencies: nvml_stand_in_needs)

foreach name, extra : {
  'binding': ['machine.c'],
  'cgroup': [],
  'monitor_client': [],
  'nvml': ['machine.c'],
  'process': [],
  'rendezvous': [],
  'site_file': [],
  'step_cpus': ['machine.c'],
}
  program = executable(
    name + '_test',
    [name + '_test.c', extra],
    dependencies: [planner_test_dep, binding_dep],
    link_with: name == 'nvml' ? nvml_stand_in : [],
  )
  test(name, program, suite: 'node', timeout: 120)
endforeach
