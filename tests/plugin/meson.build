foreach name : ['spank_forger', 'spank_hider', 'spank_pyxis_stand_in']
  shared_module(name, name + '.c', dependencies: slurm_headers_dep, name_prefix: '')
endforeach
executable('image_trainee', 'image_trainee.c', dependencies: rankfit_dep)

libslurm = cc.find_library('slurm', required: false)
if libslurm.found()
  executable('api_submit', 'api_submit.c', dependencies: [slurm_headers_dep, libslurm])
  test(
    'threads',
    executable(
      'threads_test',
      'threads_test.c',
      objects: job_submit_plugin.extract_all_objects(recursive: false),
      dependencies: [planner_test_dep, plugin_dep, libslurm, threads_dep],
      link_args: '-Wl,--wrap=rf_cluster_load',
    ),
    suite: 'plugin',
    timeout: 120,
  )
endif

if cc.has_function('_dl_find_object')
  shared_module('failing_malloc', 'failing_malloc.c', dependencies: dl_dep, name_prefix: '')
endif
