planner_sources = [
  'cluster/cluster.c',
  'cluster/described.c',
  'cluster/indexing.c',
  'cluster/node_choice.c',
  'cluster/node_set.c',
  'cluster/offers.c',
  'cluster/partitions.c',
  'cluster/quota.c',
  'cluster/supply.c',
  'ranks/encoding.c',
  'ranks/job_size.c',
  'ranks/launchers.c',
  'ranks/probe_variables.c',
  'ranks/rank_environment.c',
  'ranks/shares.c',
  'ranks/steps.c',
  'ranks/variables.c',
  'ranks/monitor_settings.c',
  'request/codec.c',
  'request/gpus.c',
  'request/job_flags.c',
  'request/nodelist.c',
  'request/replies.c',
  'request/request.c',
  'request/script_header.c',
  'request/site.c',
  'request/site_keys.c',
  'request/site_lines.c',
  'request/slurm_flags.c',
  'request/training.c',
  'rungs/free_gpus.c',
  'rungs/preview.c',
  'rungs/promotion.c',
  'rungs/timing.c',
  'rungs/waves.c',
  'sizing/describe.c',
  'sizing/forecast.c',
  'sizing/holding.c',
  'sizing/layout.c',
  'sizing/layout_refusal.c',
  'sizing/placement.c',
  'sizing/plain_cpus.c',
  'sizing/plain_shape.c',
  'sizing/plan_job.c',
  'sizing/plan_placement.c',
  'sizing/raising.c',
  'sizing/sizing.c',
  'sizing/workers.c',
  'sizing/worlds.c',
]

# Each folder sees its own headers, and those of the folders before it.
planner_dep = declare_dependency(dependencies: [text_dep, geometry_dep, math_dep])
foreach part : planner_parts
  sources = []
  foreach source : planner_sources
    sources += source.startswith(part + '/') ? [source] : []
  endforeach
  needs = [headers_of['planner' / part], planner_dep]
  library = static_library('rankfit_' + part, sources, dependencies: needs, kwargs: library_options)
  planner_dep = declare_dependency(link_with: library, dependencies: needs)
endforeach
