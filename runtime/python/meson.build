package_files = files(
  'rankfit/__init__.py',
  'rankfit/_batch_in.py',
  'rankfit/_batch_out.py',
  'rankfit/_data_loader.py',
  'rankfit/_domino.py',
  'rankfit/_error.py',
  'rankfit/_float8_library.py',
  'rankfit/_float8_tensors.py',
  'rankfit/_geometry.py',
  'rankfit/_group.py',
  'rankfit/_library.py',
  'rankfit/_loss_weights.py',
  'rankfit/_marks.py',
  'rankfit/_own_loader.py',
  'rankfit/_packing.py',
  'rankfit/_progress.py',
  'rankfit/_rung.py',
  'rankfit/_sample_groups.py',
  'rankfit/_sampler.py',
  'rankfit/_seeds.py',
  'rankfit/_signals.py',
  'rankfit/_stop.py',
  'rankfit/_tensors.py',
  'rankfit/_token_arrays.py',
  'rankfit/_torch_group.py',
  'rankfit/_work.py',
  'rankfit/_workers.py',
  'rankfit/_world.py',
  'rankfit/huggingface.py',
  'rankfit/lightning.py',
  'rankfit/search.py',
  'rankfit/float8.py',
  'rankfit/py.typed',
)
# The probe ships these too.
recording_files = files(
  'rankfit/_recording/__init__.py',
  'rankfit/_recording/account.py',
  'rankfit/_recording/booking.py',
  'rankfit/_recording/hooking.py',
  'rankfit/_recording/intervals.py',
  'rankfit/_recording/loaders.py',
  'rankfit/_recording/passes.py',
  'rankfit/_recording/process.py',
  'rankfit/_recording/record_file.py',
  'rankfit/_recording/recorder.py',
  'rankfit/_recording/timeline.py',
  'rankfit/_recording/writer.py',
)

if get_option('wheel')
  python.install_sources(package_files, subdir: 'rankfit')
  python.install_sources(recording_files, subdir: 'rankfit/_recording')
else
  # Links, so that PYTHONPATH=BUILD/python imports the package as it is in the source.
  custom_target(
    'python-package',
    input: [librankfit, package_files],
    output: 'linked',
    command: [
      'sh',
      '-ec',
      'to=$0 stamp=$1 library=$2; shift 2; rm -rf "$to"; mkdir -p "$to"; ln -sr "$@" "$to"; '
      + 'ln -sr "$library" "$to/librankfit.so"; touch "$stamp"',
      meson.global_build_root() / 'python' / 'rankfit',
      '@OUTPUT@',
      '@INPUT@',
      meson.current_source_dir() / 'rankfit/_recording',
    ],
    build_by_default: true,
  )
endif

if get_option('python_dir') != ''
  package_folder = get_option('python_dir') / 'rankfit'
  install_data(package_files, install_dir: package_folder)
  install_data(recording_files, install_dir: package_folder / '_recording')
  install_symlink(
    'librankfit.so',
    pointing_to: get_option('prefix') / library_folder / 'librankfit.so.0',
    install_dir: package_folder,
  )
endif
