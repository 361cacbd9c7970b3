probe_entries = files('apptainer.sh', 'sitecustomize.py', 'usercustomize.py')
probe_modules = files(
  '_rankfit_probe/__init__.py',
  '_rankfit_probe/affinity.py',
  '_rankfit_probe/collectives.py',
  '_rankfit_probe/failure.py',
  '_rankfit_probe/guard.py',
  '_rankfit_probe/hydra_folder.py',
  '_rankfit_probe/imports.py',
  '_rankfit_probe/loaders.py',
  '_rankfit_probe/measure.py',
  '_rankfit_probe/peers.py',
  '_rankfit_probe/task.py',
  '_rankfit_probe/variable.py',
)
probe_workers = files(
  '_rankfit_probe/workers/__init__.py',
  '_rankfit_probe/workers/choice.py',
  '_rankfit_probe/workers/errors.py',
  '_rankfit_probe/workers/hooks.py',
  '_rankfit_probe/workers/notice.py',
  '_rankfit_probe/workers/pool.py',
  '_rankfit_probe/workers/reach.py',
  '_rankfit_probe/workers/room.py',
  '_rankfit_probe/workers/samplers.py',
  '_rankfit_probe/workers/tuner.py',
  '_rankfit_probe/workers/tuning.py',
  '_rankfit_probe/workers/worker.py',
)
probe_warm = files(
  '_rankfit_probe/warm/__init__.py',
  '_rankfit_probe/warm/forks.py',
  '_rankfit_probe/warm/leading.py',
  '_rankfit_probe/warm/libraries.py',
  '_rankfit_probe/warm/teardown.py',
)
probe_recording = runtime.get_variable('recording_files')
install_data(probe_entries, install_dir: probe_dir)
install_data(probe_modules, install_dir: probe_dir / '_rankfit_probe')
install_data(probe_workers, install_dir: probe_dir / '_rankfit_probe/workers')
install_data(probe_warm, install_dir: probe_dir / '_rankfit_probe/warm')
install_data(probe_recording, install_dir: probe_dir / '_rankfit_probe/recording')

# A copy, as a container that gets this folder could not follow the source's link to the recording.
custom_target(
  'probe-folder',
  input: [probe_entries, probe_modules, probe_workers, probe_warm, probe_recording],
  output: 'copied',
  command: [
    'sh',
    '-ec',
    'rm -rf "$1"; cp -rL "$0" "$1"; touch "$2"',
    meson.current_source_dir(),
    meson.current_build_dir() / 'rankfit-probe',
    '@OUTPUT@',
  ],
  build_by_default: true,
)
