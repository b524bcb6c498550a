slice_name: Decisions
viz_type: echarts_timeseries_bar
params:
  viz_type: echarts_timeseries_bar
  x_axis: window_start
  time_grain_sqla: P1D
  metrics: [windows]
  groupby: [action]
  stack: Stack
  show_legend: true
  truncate_metric: true
  row_limit: 50000
uuid: 99e87cbb-140f-514b-b1e6-05aa7a2e0d66
dataset_uuid: fbdd1695-74a6-589c-aa05-c57454e4a691
version: 1.0.0
