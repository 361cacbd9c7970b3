# Finds the libraries that lib/ links, and names all that are missing in one message.
#
# Whoever runs pip may have no root, so pip needs only what conda-forge has too. It builds no plugin
# for libelf to read, and without libcsv a user's own log must be JSON Lines.
packages_of = {
  'hwloc': {'apt-get': 'libhwloc-dev', 'dnf': 'hwloc-devel', 'conda': 'libhwloc libxml2-devel'},
  'json-c': {'apt-get': 'libjson-c-dev', 'dnf': 'json-c-devel', 'conda': 'json-c'},
  'libpcre2-8': {'apt-get': 'libpcre2-dev', 'dnf': 'pcre2-devel', 'conda': 'pcre2'},
  'yaml-0.1': {'apt-get': 'libyaml-dev', 'dnf': 'libyaml-devel', 'conda': 'yaml'},
}
least_version_of = {'hwloc': '2.1', 'json-c': '0.13'}
if not is_wheel
  packages_of += {'libelf': {'apt-get': 'libelf-dev', 'dnf': 'elfutils-libelf-devel'}}
endif

missing = {}
if not find_program('pkg-config', 'pkgconf', required: false).found()
  missing += {'pkg-config': {'apt-get': 'pkg-config', 'dnf': 'pkgconf-pkg-config', 'conda': 'pkg-config'}}
endif
libraries = {}
library_folders = []
foreach name, packages : packages_of
  found = dependency(
    name,
    version: '>=' + least_version_of.get(name, '0'),
    method: 'pkg-config',
    include_type: 'system',
    required: false,
  )
  libraries += {name: found}
  if found.found()
    folder = found.get_variable('libdir')
    library_folders += folder in library_folders ? [] : [folder]
  else
    missing += {name in least_version_of ? f'@name@ >= ' + least_version_of[name] : name: packages}
  endif
endforeach
csv_dep = cc.find_library('csv', has_headers: 'csv.h', required: false)
if not csv_dep.found() and not is_wheel
  missing += {'libcsv': {'apt-get': 'libcsv-dev', 'dnf': 'libcsv-devel'}}
endif

if missing.keys().length() > 0
  fixes = {'apt-get': 'on Debian or Ubuntu: apt-get install', 'dnf': 'on RHEL or Fedora:   dnf install'}
  if is_wheel
    fixes += {'conda': 'without root:        conda install -c conda-forge pkg-config'}
  endif
  text = 'rankfit cannot be built without ' + ', '.join(missing.keys()) + '. To get what is missing,'
  foreach installer, fix : fixes
    text += '\n  ' + fix
    foreach name, packages : missing
      text += fix.endswith(packages[installer]) ? '' : ' ' + packages[installer]
    endforeach
  endforeach
  error(text + '\nA library in a folder of your own is found through PKG_CONFIG_PATH.')
endif
