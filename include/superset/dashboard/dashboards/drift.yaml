dashboard_title: Drift
slug: drift
published: true
uuid: 8e72c8ba-340d-5afd-904c-3b2e4c637c3f
version: 1.0.0
position:
  DASHBOARD_VERSION_KEY: v2
  ROOT_ID:
    type: ROOT
    id: ROOT_ID
    children: [GRID_ID]
  GRID_ID:
    type: GRID
    id: GRID_ID
    children: [ROW-0, ROW-1, ROW-2, ROW-3]
    parents: [ROOT_ID]
  ROW-0:
    type: ROW
    id: ROW-0
    children: [CHART-1]
    parents: [ROOT_ID, GRID_ID]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-1:
    type: CHART
    id: CHART-1
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-0]
    meta: {chartId: 1, uuid: 87bb375b-2747-5a35-a104-ae536d079847, width: 12, height: 30}
  ROW-1:
    type: ROW
    id: ROW-1
    children: [CHART-2]
    parents: [ROOT_ID, GRID_ID]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-2:
    type: CHART
    id: CHART-2
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-1]
    meta: {chartId: 2, uuid: 9dadb7b8-575e-5e5e-8b02-46711f206cb8, width: 12, height: 42}
  ROW-2:
    type: ROW
    id: ROW-2
    children: [CHART-3, CHART-4]
    parents: [ROOT_ID, GRID_ID]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-3:
    type: CHART
    id: CHART-3
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-2]
    meta: {chartId: 3, uuid: ed61bab0-9918-5f90-93c1-06ed65994c16, width: 6, height: 42}
  CHART-4:
    type: CHART
    id: CHART-4
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-2]
    meta: {chartId: 4, uuid: 79b14836-c220-5646-9598-b9f8c90fae2c, width: 6, height: 42}
  ROW-3:
    type: ROW
    id: ROW-3
    children: [CHART-5, CHART-6]
    parents: [ROOT_ID, GRID_ID]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-5:
    type: CHART
    id: CHART-5
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-3]
    meta: {chartId: 5, uuid: 99e87cbb-140f-514b-b1e6-05aa7a2e0d66, width: 6, height: 42}
  CHART-6:
    type: CHART
    id: CHART-6
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-3]
    meta: {chartId: 6, uuid: 8e763125-6411-5159-be47-bb8c0141c0aa, width: 6, height: 42}
metadata:
  native_filter_configuration:
  - id: NATIVE_FILTER-monitor
    name: Monitor
    type: NATIVE_FILTER
    filterType: filter_select
    targets:
    - datasetUuid: 40f013f5-7337-510d-95fb-ac002690c846
      column: {name: monitor}
    controlValues: {defaultToFirstItem: true, multiSelect: false}
    requiredFirst: true
    defaultDataMask:
      extraFormData: {}
      filterState: {}
    cascadeParentIds: []
    scope:
      rootPath: [ROOT_ID]
      excluded: [1]
