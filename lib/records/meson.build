records_needs = [headers_of['lib/records'], slurm_dep, line_file_dep.partial_dependency(includes: true)]
records_library = static_library(
  'rankfit_records',
  'duty_log.c',
  'duty_log_csv.c',
  'duty_log_epochs.c',
  'duty_log_json.c',
  'duty_log_rows.c',
  'folders.c',
  'job_reader.c',
  'job_record.c',
  'launch_reader.c',
  'job_list.c',
  'record_file.c',
  'monitor_reader.c',
  'progress_reader.c',
  'records.c',
  'writer.c',
  dependencies: [records_needs, line_file_dep],
  kwargs: library_options,
)
records_dep = declare_dependency(link_with: records_library, dependencies: records_needs)
