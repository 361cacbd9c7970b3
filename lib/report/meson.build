# The style sheet stays a CSS file, and becomes a C string. Meson configures again when it changes.
style = import('fs').read('html_style.css').replace('\\', '\\\\').replace('"', '\\"')
style_source = configure_file(
  input: 'html_style.c.in',
  output: 'html_style.c',
  configuration: {'STYLE': style.replace('\n', '\\n')},
)

report_needs = [headers_of['lib/report'], records_dep]
report_library = static_library(
  'rankfit_report',
  'alarms.c',
  'diagnosis_ending.c',
  'diagnosis_loader.c',
  'diagnosis_time.c',
  'document.c',
  'duty_gate.c',
  'failure.c',
  'figures.c',
  'gpu_use.c',
  'hang.c',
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
  'learning.c',
  'ledger.c',
  'liveness.c',
  'lookup.c',
  'metrics.c',
  'paragraphs.c',
  'resources.c',
  'summary.c',
  'summary_file.c',
  'terminal.c',
  'totals.c',
  'verdict.c',
  'worlds.c',
  style_source,
  dependencies: report_needs,
  kwargs: library_options,
)
report_dep = declare_dependency(link_with: report_library, dependencies: report_needs)
