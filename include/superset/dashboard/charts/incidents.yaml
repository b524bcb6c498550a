slice_name: Incidents
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [monitor, severity, opened_window, closed_window, resolution, kind, top_column, summary]
  order_by_cols: ['["severity", false]', '["opened_window", false]']
  row_limit: 1000
  allow_render_html: false
  show_cell_bars: false
  table_timestamp_format: '%Y-%m-%d %H:%M'
uuid: 9dadb7b8-575e-5e5e-8b02-46711f206cb8
dataset_uuid: ad245fc3-ff66-507d-9a2d-84829d5c5738
version: 1.0.0
