foreach path, library : {
  'base/child': base_dep,
  'base/read_file': base_dep,
  'base/event_loop': base_dep,
  'base/text': base_dep,
  'launch/recipients': launch_dep,
  'launch/world_result': search_dep,
  'node/training_name': node_dep,
  'records/duty_log': records_dep,
  'records/line_file': records_dep,
  'search/pattern': search_dep,
  'search/search_file': search_dep,
  'search/silence': search_dep,
  'slurm/queue': slurm_dep,
}
  name = path.split('/')[1]
  program = executable(name + '_test', path + '_test.c', dependencies: [planner_test_dep, library])
  test(name, program, suite: path.split('/')[0], timeout: 120)
endforeach

executable('tell_of_job', 'report/tell_of_job.c', dependencies: report_dep)
executable('render_page', 'report/render_page.c', dependencies: report_dep)

subdir('node')
