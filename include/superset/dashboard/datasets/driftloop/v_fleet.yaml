table_name: v_fleet
schema: driftloop
main_dttm_col: last_window_end
uuid: 40f013f5-7337-510d-95fb-ac002690c846
database_uuid: 67f7c5e6-8b3a-5a86-832a-600ad56ebd3e
version: 1.0.0
metrics:
- {metric_name: count, expression: COUNT(*)}
columns:
- {column_name: monitor, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: status, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: last_window_end, type: TIMESTAMP WITH TIME ZONE, is_dttm: true, groupby: true, filterable: true}
- {column_name: open_incidents, type: BIGINT, is_dttm: false, groupby: true, filterable: true}
- {column_name: action, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: last_retrain_outcome, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: severity, type: TEXT, is_dttm: false, groupby: true, filterable: true}
- {column_name: is_paging, expression: "COALESCE(severity = 'page', FALSE)", type: BOOLEAN, is_dttm: false, groupby: true, filterable: true}
