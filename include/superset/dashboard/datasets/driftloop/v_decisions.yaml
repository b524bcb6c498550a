table_name: v_decisions
schema: driftloop
main_dttm_col: window_start
uuid: fbdd1695-74a6-589c-aa05-c57454e4a691
database_uuid: 67f7c5e6-8b3a-5a86-832a-600ad56ebd3e
version: 1.0.0
metrics:
- {metric_name: windows, expression: COUNT(*)}
columns:
- {column_name: monitor, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: window_start, type: TIMESTAMP WITH TIME ZONE, is_dttm: true, groupby: true, filterable: true}
- {column_name: action, type: TEXT, is_dttm: false, groupby: true, filterable: true}
