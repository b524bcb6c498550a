slice_name: Performance, realised and estimated
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  x_axis: window_start
  time_grain_sqla: P1D
  metrics: [mean]
  groupby: [metric]
  adhoc_filters:
  - {expressionType: SQL, clause: WHERE, sqlExpression: 'segment = '''' AND metric IN (''accuracy'', ''estimated_accuracy'',
      ''mae'', ''estimated_mae'')'}
  row_limit: 50000
  show_legend: true
  truncate_metric: true
  y_axis_format: .3~g
  truncateYAxis: true
uuid: ed61bab0-9918-5f90-93c1-06ed65994c16
dataset_uuid: 0b62652f-bf71-5b41-aa57-65f40b219b23
version: 1.0.0
