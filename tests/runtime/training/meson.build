training_test_deps = [planner_test_dep, rankfit_dep, cc.find_library('m')]
foreach name : ['geometry', 'loss_weights', 'packing', 'sampler']
  test(
    'training ' + name,
    executable(name + '_test', name + '_test.c', dependencies: training_test_deps),
    suite: 'training',
    timeout: 120,
  )
endforeach
