parts += static_library(
  'rankfit-progress',
  'line_file.c',
  'progress.c',
  'records.c',
  dependencies: common_dep,
  kwargs: part_options,
)
progress_dep = declare_dependency(include_directories: '.')

# The command's monitor writes its records in the same way.
line_file_dep = declare_dependency(sources: 'line_file.c', include_directories: '.')
