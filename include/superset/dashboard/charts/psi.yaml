slice_name: PSI of the ten columns that moved most
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  x_axis: window_start
  time_grain_sqla: P1D
  metrics: [mean]
  groupby: [column_name]
  adhoc_filters:
  - {expressionType: SQL, clause: WHERE, sqlExpression: segment = '' AND metric = 'psi'}
  row_limit: 50000
  show_legend: true
  truncate_metric: true
  y_axis_format: .3~g
  limit: 10
  timeseries_limit_metric: mean
  order_desc: true
uuid: 79b14836-c220-5646-9598-b9f8c90fae2c
dataset_uuid: 0b62652f-bf71-5b41-aa57-65f40b219b23
version: 1.0.0
