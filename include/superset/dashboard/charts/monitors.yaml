slice_name: Monitors
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [monitor, status, severity, last_window_end, open_incidents, action, last_retrain_outcome]
  order_by_cols: ['["is_paging", false]', '["open_incidents", false]']
  row_limit: 1000
  allow_render_html: false
  show_cell_bars: false
  table_timestamp_format: '%Y-%m-%d %H:%M'
uuid: 87bb375b-2747-5a35-a104-ae536d079847
dataset_uuid: 40f013f5-7337-510d-95fb-ac002690c846
version: 1.0.0
