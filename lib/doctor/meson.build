doctor_needs = [headers_of['lib/doctor'], records_dep, binding_dep, libraries.get('libelf', [])]
doctor_library = static_library(
  'rankfit_doctor',
  'access.c',
  'check_backends.c',
  'check_plugins.c',
  'check_programs.c',
  'check_report_dir.c',
  'check_site.c',
  'check_slurm.c',
  'check_wheel.c',
  'doctor.c',
  'findings.c',
  'installation.c',
  'isolated_call.c',
  'plugin_file.c',
  'slurm_files.c',
  dependencies: doctor_needs,
  kwargs: library_options,
)
doctor_dep = declare_dependency(link_with: doctor_library, dependencies: doctor_needs)
