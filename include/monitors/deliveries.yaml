# Will a delivery be late? `driftloop init` and `driftloop up` write this example's logs.
name: deliveries
source:
  path: ../data/deliveries/logs/*.parquet   # for a warehouse: conn_id (or url_env), and table (or query)
  timestamp: ordered_at
model:
  task: binary
  score: score
  prediction: prediction
  version: model_version
  registry: {name: deliveries, alias: champion}
labels:
  column: late
  arrived_at: confirmed_at
segments: [zone]
window: 1d
reference: ../data/deliveries/training.parquet   # or a period of the logs: {start: 2025-01-06, end: 2025-03-03}
retrain:
  trainer: ../train.py:train
  promote: auto   # leave this out to approve each promotion yourself
