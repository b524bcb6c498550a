table_name: v_metrics
schema: driftloop
main_dttm_col: window_start
uuid: 0b62652f-bf71-5b41-aa57-65f40b219b23
database_uuid: 67f7c5e6-8b3a-5a86-832a-600ad56ebd3e
version: 1.0.0
metrics:
- {metric_name: mean, expression: AVG(value)}
columns:
- {column_name: monitor, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: window_start, type: TIMESTAMP WITH TIME ZONE, is_dttm: true, groupby: true, filterable: true}
- {column_name: segment, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: column_name, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: metric, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: value, type: DOUBLE PRECISION, is_dttm: false, groupby: true, filterable: true}
- {column_name: status, type: TEXT, is_dttm: false, groupby: true, filterable: true}
