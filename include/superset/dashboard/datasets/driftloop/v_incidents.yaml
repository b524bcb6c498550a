table_name: v_incidents
schema: driftloop
main_dttm_col: opened_window
uuid: ad245fc3-ff66-507d-9a2d-84829d5c5738
database_uuid: 67f7c5e6-8b3a-5a86-832a-600ad56ebd3e
version: 1.0.0
metrics:
- {metric_name: count, expression: COUNT(*)}
columns:
- {column_name: monitor, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: opened_window, type: TIMESTAMP WITH TIME ZONE, is_dttm: true, groupby: true, filterable: true}
- {column_name: closed_window, type: TIMESTAMP WITH TIME ZONE, is_dttm: true, groupby: true, filterable: true}
- {column_name: kind, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: top_column, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: summary, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: severity, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: resolution, type: TEXT, is_dttm: false, groupby: true, filterable: true}
