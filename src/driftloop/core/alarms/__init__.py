"""From metric values to alarms: control limits learnt from in-control windows, under one false-alarm budget.

Start at `chart_set.ControlChartSet`. In each window it uses:

    calibration/    where each series is expected, and how much it varies
    design.py       how wide each chart's limits must be to keep within the `budget`
    signals/        which charts, run rules, fixed limits and sequential detectors fire

It returns a `ChartResult`, which `metric_rows` turns into stored rows. `charts/` and `sequential/` hold the textbook
methods, and know nothing of monitors.
"""
