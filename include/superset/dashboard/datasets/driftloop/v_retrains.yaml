table_name: v_retrains
schema: driftloop
main_dttm_col: window_start
uuid: d11922de-9ab9-5689-97b2-39191a9a137c
database_uuid: 67f7c5e6-8b3a-5a86-832a-600ad56ebd3e
version: 1.0.0
metrics:
- {metric_name: count, expression: COUNT(*)}
columns:
- {column_name: monitor, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: window_start, type: TIMESTAMP WITH TIME ZONE, is_dttm: true, groupby: true, filterable: true}
- {column_name: outcome, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: challenger_version, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: reason, type: TEXT, is_dttm: false, groupby: true, filterable: true}
