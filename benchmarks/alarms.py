"""False incidents, delays and diagnoses at default settings: python -m benchmarks.alarms [--seeds 20]"""

import argparse
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks import logs, replay
from benchmarks.jobs import row, run
from driftloop.config import load_monitor

QUIET_DAYS = 112
BUDGETS = (4, 1, 12)
WITH_CHANGES = ("steady", "weekly")
# Slow backgrounds, and the extra ones after `hourly`, get this fraction of the seeds.
FEWER = {"large": 5, "wide": 5, "hourly": 4} | dict.fromkeys(list(logs.BACKGROUNDS)[7:], 2)
DRASTIC = ("fix_data", "escalate", "retrain", "investigate", "wait", "none")


def quiet(background, seed, **settings):
    """For each budget: incidents, days, windows in alert, and windows."""
    generated = logs.generate(background, "none", seed, QUIET_DAYS // (2 if background == "hourly" else 1), 0)
    with tempfile.TemporaryDirectory() as folder:
        monitor = load_monitor(logs.write(folder, generated, **settings))
        observed = replay.observe(monitor, generated.until.to_pydatetime())
    found = {}
    for budget in BUDGETS if background in (*WITH_CHANGES, "small", "wobble") and not settings else BUDGETS[:1]:
        alarms = monitor.alarms.model_copy(update={"false_per_year": budget})
        incidents, windows = replay.judge(monitor.model_copy(update={"alarms": alarms}), *observed)
        days = (generated.until - generated.reference_end).days
        found[budget] = len(incidents), days, sum(status == "alert" for _, status, _ in windows), len(windows)
    return found


def changed(background, seed):
    """For each change: its delay in windows, its incidents, and whether kind, column and action were all right."""
    found, fitted = {}, None
    for change, truth in list(logs.CHANGES.items())[1:]:
        generated = logs.generate(background, change, seed)
        if fitted:  # the reference is the same, so it need not be written or read again
            generated = generated._replace(frame=generated.frame[generated.frame["at"] >= generated.reference_end])
        with tempfile.TemporaryDirectory() as folder:
            monitor = load_monitor(logs.write(folder, generated))
            *fitted, window_measurements = replay.observe(monitor, generated.until.to_pydatetime(), fitted)
        incidents, windows = replay.judge(monitor, *fitted, window_measurements)
        new = [incident for incident in incidents if incident.opened >= generated.onset]
        action = min((action for start, _, action in windows if start >= generated.onset), key=DRASTIC.index)
        right = bool(new) and new[0].kind == truth.kind and action in truth.actions
        right = right and (not truth.columns or new[0].columns[0] in truth.columns)
        right = right and (not truth.segment or truth.segment in new[0].segments[:1])
        right = right if truth.kind else not new
        found[change] = (new[0].opened - generated.onset).days + 1 if new else np.inf, len(new), right
    return found


def peers():
    """Their default univariate checks, on one seed of the first six backgrounds."""
    row("Background", "Evidently: days with a drifted column", "NannyML: days with an alert", "NannyML: alarms a year")
    for background in list(logs.BACKGROUNDS)[:6]:
        with tempfile.TemporaryDirectory() as folder:
            generated = logs.generate(background, quiet_days=QUIET_DAYS, changed_days=0)
            path, end = logs.write(folder, generated).with_name("logs.parquet"), f"{generated.reference_end:%F}"
            evidently, nannyml = (
                np.array(run(tool, "quiet", path, end)["alerts"]) for tool in ("evidently", "nannyml")
            )
        alarms = np.count_nonzero(np.diff(nannyml, prepend=False) & nannyml) / len(nannyml) * 365
        row(background, f"{evidently.mean():.0%} of {len(evidently)}", f"{nannyml.mean():.0%}", f"{alarms:.0f}")


def _run(job):
    return job, globals()[job[0]](*job[1:])


def report(results):
    print("| Background | Quiet days | False incidents a year | Windows in alert | With a budget of 1 | Of 12 |")
    for (work, background), runs in results.items():
        if work == "quiet":
            totals = {budget: np.sum([one[budget] for one in runs], axis=0) for budget in runs[0]}
            rates = [f"{totals[b][0] / totals[b][1] * 365:.1f}" if b in totals else "" for b in BUDGETS]
            _, days, alerts, windows = totals[BUDGETS[0]]
            print(f"| {background} | {days:,} | {rates[0]} | {alerts / windows:.1%} | {rates[1]} | {rates[2]} |")
    print("\n| Background | Change | Median delay | Caught | Right | Incidents |")
    for (work, background), runs in results.items():
        for change in runs[0] if work == "changed" else ():
            delays, incidents, right = np.array([one[change] for one in runs]).T
            print(
                f"| {background} | {change} | {np.median(delays):g} | {np.isfinite(delays).mean():.0%} "
                f"| {right.mean():.0%} | {incidents.mean():.2f} |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only", nargs="*", default=[], help="backgrounds, and `quiet` or `changed`")
    parser.add_argument("--peers", action="store_true", help="run Evidently and NannyML instead")
    given = parser.parse_args()
    if given.peers:
        return peers()
    jobs = [("quiet", name) for name in logs.BACKGROUNDS] + [("changed", name) for name in WITH_CHANGES]
    for position, choices in enumerate(({"quiet", "changed"}, set(logs.BACKGROUNDS))):
        jobs = [job for job in jobs if job[position] in (choices & set(given.only) or choices)]
    seeds = {name: range(max(given.seeds // FEWER.get(name, 1), 1)) for name in logs.BACKGROUNDS}
    results = defaultdict(list)
    with ProcessPoolExecutor(given.workers) as pool:
        for done, found in pool.map(_run, [(*job, given.first_seed + seed) for job in jobs for seed in seeds[job[1]]]):
            results[done[:2]].append(found)
    return report(results)


if __name__ == "__main__":
    main()
