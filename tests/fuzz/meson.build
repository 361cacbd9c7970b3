# Every build compiles the targets, so that they keep up with the code. Only tests/fuzz/run, which
# builds with clang and libFuzzer, links them.
runtime_insides = declare_dependency(
  include_directories: ['../..', '../../runtime/common', '../../runtime/core'],
  compile_args: '-DRANKFIT_VERSION="fuzzed"',
  dependencies: [rankfit_dep, dependency('zlib', include_type: 'system')],
)
fuzz_targets = {
  'doctor': {
    'dependencies': doctor_dep,
    'link_args': '-Wl,--wrap=rf_file_read,--wrap=glob64,--wrap=globfree64',
  },
  'duty_log': {'dependencies': cli_dep},
  'plan': {'dependencies': [cli_dep, planner_promises_dep]},
  'records': {
    'objects': monitor_program.extract_objects('identify.c'),
    'dependencies': [cli_dep, monitor_dep],
    'link_args': '-Wl,--wrap=open64',
  },
  'runtime': {
    'sources': [
      '../../runtime/common/dtype.c',
      '../../runtime/common/failure.c',
      '../../runtime/common/launch.c',
      '../../runtime/core/error.c',
      '../../runtime/core/layout.c',
    ],
    'dependencies': [planner_dep, runtime_insides],
  },
  'search': {'dependencies': cli_dep, 'link_args': '-Wl,--wrap=fsync'},
  'slurm_output': {
    'dependencies': cli_dep,
    'link_args': '-Wl,--wrap=rf_query_start,--wrap=rf_query_finish',
  },
  'spank': {
    'objects': spank_plugin.extract_all_objects(recursive: false),
    'dependencies': [plugin_dep, binding_dep, libslurm],
    # Only Slurm's own programs have the spank_ calls, and the target reaches few of them.
    'link_args': [
      '-Wl,--wrap=rf_restart,--wrap=rf_restart_as_child',
      '-Wl,--unresolved-symbols=ignore-in-object-files,--export-dynamic,-z,lazy',
    ],
  },
  'submission': {
    'objects': job_submit_plugin.extract_all_objects(recursive: false),
    'dependencies': [plugin_dep, libslurm, planner_promises_dep, threads_dep],
    'link_args': [
      '-Wl,--wrap=rf_cluster_copy_start',
      '-Wl,--wrap=rf_cluster_copy_hold,--wrap=rf_cluster_copy_release',
    ],
  },
}

fuzz_input = static_library('input', 'input.c', dependencies: planner_test_needs)
foreach name, target : fuzz_targets
  executable(
    'fuzz_' + name,
    target.get('sources', []),
    objects: target.get('objects', []),
    link_whole: static_library(
      name,
      'fuzz_' + name + '.c',
      dependencies: [target['dependencies'], headers_of['tests']],
    ),
    link_with: fuzz_input,
    dependencies: target['dependencies'],
    link_args: ['-fsanitize=fuzzer', target.get('link_args', [])],
    build_by_default: false,
  )
endforeach
