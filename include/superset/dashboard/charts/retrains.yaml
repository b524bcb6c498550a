slice_name: Retrains
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [monitor, window_start, outcome, challenger_version, reason]
  order_by_cols: ['["window_start", false]']
  row_limit: 1000
  allow_render_html: false
  show_cell_bars: false
  table_timestamp_format: '%Y-%m-%d %H:%M'
uuid: 8e763125-6411-5159-be47-bb8c0141c0aa
dataset_uuid: d11922de-9ab9-5689-97b2-39191a9a137c
version: 1.0.0
