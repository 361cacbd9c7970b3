# A library of its own, as it alone must know where the other parts are installed.
doctor_folders = {
  'RF_SLURM_CONF_DIR': get_option('slurm_conf_dir'),
  'RF_PROGRAM_FOLDER': get_option('prefix') / get_option('bindir'),
  'RF_LIBRARY_FOLDER': get_option('prefix') / get_option('libdir'),
  'RF_PLUGIN_FOLDER': get_option('prefix') / get_option('libdir') / 'rankfit',
}
doctor_args = ['-DRF_VERSION="@0@"'.format(meson.project_version())]
foreach name, folder : doctor_folders
  doctor_args += f'-D@name@="@folder@"'
endforeach

doctor_library = static_library(
  'rankfit_doctor',
  'access.c',
  'check_backends.c',
  'check_plugins.c',
  'check_programs.c',
  'check_report_dir.c',
  'check_site.c',
  'check_slurm.c',
  'doctor_command.c',
  'findings.c',
  'plugin_file.c',
  'slurm_files.c',
  'survey.c',
  'trial.c',
  c_args: doctor_args,
  dependencies: [
    cli_dep,
    dependency('json-c', include_type: 'system'),
    dependency('libelf', include_type: 'system'),
  ],
)
doctor_dep = declare_dependency(link_with: doctor_library, dependencies: cli_dep)
