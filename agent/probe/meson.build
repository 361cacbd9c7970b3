probe_dir = get_option('datadir') / 'rankfit-probe'
install_data('sitecustomize.py', install_dir: probe_dir)
install_data(
  '_rankfit_probe/__init__.py',
  '_rankfit_probe/guard.py',
  '_rankfit_probe/imports.py',
  '_rankfit_probe/roll_call.py',
  '_rankfit_probe/task.py',
  install_dir: probe_dir / '_rankfit_probe',
)

# In a build folder, the plugin and the command find the probe beside themselves.
custom_target(
  'probe-links',
  output: 'linked',
  command: [
    'sh',
    '-ec',
    'for to in "$2" "$3"; do ln -srfn "$0" "$to/rankfit-probe"; done; touch "$1"',
    meson.current_source_dir(),
    '@OUTPUT@',
    meson.project_build_root() / 'plugin',
    meson.project_build_root() / 'cli',
  ],
  build_by_default: true,
)
