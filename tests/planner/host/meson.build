# Has the real library's name, so that dlopen finds it in a program that is linked to it.
nvml_stand_in = shared_library(
  'nvidia-ml',
  'nvml_stand_in.c',
  soversion: '1',
  include_directories: root_include,
)

foreach name, extra : {
  'binding': ['machine.c'],
  'nvml': ['machine.c'],
  'process': [],
  'rendezvous': [],
  'site_file': [],
  'step_cpus': ['machine.c'],
}
  program = executable(
    name + '_test',
    [name + '_test.c', extra],
    dependencies: [planner_test_dep, host_dep, binding_dep],
    link_with: name == 'nvml' ? nvml_stand_in : [],
  )
  test(name, program, suite: 'planner', timeout: 120)
endforeach
