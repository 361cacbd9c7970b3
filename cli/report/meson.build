report_sources = files(
  'diagnosis.c',
  'document.c',
  'document_lists.c',
  'explanation.c',
  'figures.c',
  'learning.c',
  'ledger.c',
  'liveness.c',
  'names.c',
  'report_command.c',
  'resources.c',
  'screen.c',
  'signs.c',
  'subject.c',
  'terminal.c',
  'totals.c',
)

# The style sheet stays a CSS file, and becomes a C string. Meson configures again when it changes.
style = import('fs').read('html_style.css').replace('\\', '\\\\').replace('"', '\\"')
page_sources = files(
  'html.c',
  'html_epochs.c',
  'html_lanes.c',
  'html_ledger.c',
  'html_parts.c',
  'html_resources.c',
  'html_series.c',
  'html_summary.c',
  'html_tables.c',
  'html_timeline.c',
) + [
  configure_file(
    input: 'html_style.c.in',
    output: 'html_style.c',
    configuration: {'STYLE': style.replace('\n', '\\n')},
  ),
]
