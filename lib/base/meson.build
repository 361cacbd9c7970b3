# The part that does no I/O, which is all that the planner may use.
text_library = static_library(
  'rankfit_text',
  'text.c',
  'typography.c',
  dependencies: headers_of['text'],
  kwargs: library_options,
)
text_dep = declare_dependency(link_with: text_library, dependencies: headers_of['text'])

base_needs = [headers_of['lib/base'], text_dep, libraries['json-c'], math_dep]
base_library = static_library(
  'rankfit_base',
  'allocate.c',
  'cells.c',
  'child.c',
  'event_loop.c',
  'encoding.c',
  'files.c',
  'json_values.c',
  'read_file.c',
  'string_list.c',
  dependencies: base_needs,
  kwargs: library_options,
)
base_dep = declare_dependency(link_with: base_library, dependencies: base_needs)
