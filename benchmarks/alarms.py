"""Alarms on simulated logs, at default settings: python -m benchmarks.alarms [PART ...]

quiet     false incidents on logs in which nothing changes
changes   the delay and the diagnosis of each kind of change
peers     Driftloop, NannyML and Evidently on the same quiet logs
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import stats

from benchmarks import logs
from benchmarks.harness import argument_parser, print_header, print_row, scratch_folder
from benchmarks.jobs import run_job
from benchmarks.real_logs.scoring import runs_a_year
from benchmarks.simulation import DEFAULT_BUDGET, QuietResult, quiet_log, simulate_changes, simulate_quiet

OTHER_BUDGETS = (1, 12)
MAIN_BACKGROUNDS = ("steady", "small", "wobble", "weekly")  # get every seed and every budget
CHANGE_BACKGROUNDS = ("steady", "weekly")
PEER_BACKGROUNDS = ("steady", "small", "large", "wobble", "weekly", "wide")
SLOW_BACKGROUNDS = {"large": 5, "wide": 5, "hourly": 4}  # each gets one seed in this many; any other, one in two


def chosen(backgrounds, options):
    return [background for background in backgrounds if background in options.backgrounds]


def seeds_for(background, options):
    one_in = 1 if background in MAIN_BACKGROUNDS else SLOW_BACKGROUNDS.get(background, 2)
    return range(options.first_seed, options.first_seed + max(options.seeds // one_in, 1))


def format_yearly_rate(result):
    """Incidents a year, with the exact 95% interval for a Poisson count."""
    low = stats.gamma.ppf(0.025, result.incidents) if result.incidents else 0
    high = stats.gamma.ppf(0.975, result.incidents + 1)
    years = result.days / 365
    return f"{result.incidents_a_year:.1f} ({low / years:.1f} to {high / years:.1f})"


def start_runs(pool, simulate, backgrounds, options):
    """For each background, the results of its seeds. All are started at once, so that no worker is left idle."""
    return {name: pool.map(partial(simulate, name), seeds_for(name, options)) for name in chosen(backgrounds, options)}


def simulate_budgets(background, seed):
    other_budgets = OTHER_BUDGETS if background in MAIN_BACKGROUNDS else ()
    return simulate_quiet(background, seed, budgets=(DEFAULT_BUDGET, *other_budgets))


def quiet(pool, options):
    print_header(
        f"False incidents, notices included, with a budget of {DEFAULT_BUDGET} a year.",
        *("Background", "Quiet days", "False incidents a year (95% interval)", "Of which pages"),
        *(f"With a budget of {budget}" for budget in OTHER_BUDGETS),
    )
    for background, results in start_runs(pool, simulate_budgets, logs.BACKGROUNDS, options).items():
        runs = list(results)
        totals = {budget: QuietResult.total(run[budget] for run in runs) for budget in runs[0]}
        default = totals[DEFAULT_BUDGET]
        others = [f"{totals[budget].incidents_a_year:.1f}" if budget in totals else "" for budget in OTHER_BUDGETS]
        print_row(background, f"{default.days:,}", format_yearly_rate(default), f"{default.pages_a_year:.1f}", *others)


def changes(pool, options):
    print_header(
        f"Each change in {options.seeds} seeds. Notices count as incidents. After `none` and `trivial` it is right to "
        "open none, and after `storm` neither to page nor to retrain.",
        *("Background", "Change", "Median delay", "Any incident", "Right", "Incidents", "Any page", "Any retrain"),
        "Median windows from changed labels to retrain",
    )
    simulate = partial(simulate_changes, changes=options.changes)
    for background, results in start_runs(pool, simulate, CHANGE_BACKGROUNDS, options).items():
        runs = list(results)
        for change in options.changes:
            delays, incidents, is_correct, pages, retrain_delays = np.array([run[change] for run in runs]).T
            print_row(
                background,
                change,
                format_median(delays),
                f"{np.isfinite(delays).mean():.0%}",
                f"{is_correct.mean():.0%}",
                f"{incidents.mean():.2f}",
                f"{pages.mean():.0%}",
                f"{np.isfinite(retrain_delays).mean():.0%}",
                format_median(retrain_delays),
            )


def format_median(delays):
    """Empty if, in half of the runs or more, nothing came."""
    median = np.median(delays)
    return f"{median:g}" if np.isfinite(median) else ""


def peers(pool, options):
    print_header(
        "One seed of each quiet log. The peers run their default univariate checks; Evidently on every fifth day.",
        "Background",
        "Driftloop: days in alert",
        "NannyML: days with an alert",
        "Evidently: days with a drifted column",
        "Evidently: days with data set drift",
        "Driftloop: incidents a year, notices included",
        "NannyML: runs of alerts a year",
    )
    backgrounds = chosen(PEER_BACKGROUNDS, options)
    for cells in pool.map(partial(compare_with_peers, seed=options.first_seed), backgrounds):
        print_row(*cells)


def compare_with_peers(background, seed):
    """One row of the table of peers."""
    driftloop = simulate_quiet(background, seed)[DEFAULT_BUDGET]
    log = quiet_log(background, seed)
    with scratch_folder() as folder:
        path = logs.write(folder, log).with_name(logs.LOG_FILE)
        arguments = {"path": path, "features": log.features, "reference_end": f"{log.reference_end:%F}"}
        nannyml = np.array(run_job("nannyml", "daily_alerts", **arguments)["any_column"])
        evidently = run_job("evidently", "daily_alerts", **arguments)
    shares = [driftloop.alert_share, nannyml.mean(), np.mean(evidently["any_column"]), np.mean(evidently["data_set"])]
    rates = [driftloop.incidents_a_year, runs_a_year(nannyml)]
    return [background, *(f"{share:.0%}" for share in shares), *(f"{rate:.0f}" for rate in rates)]


PARTS = {part.__name__: part for part in (quiet, changes, peers)}


def main():
    parser = argument_parser(__doc__, PARTS)
    parser.add_argument("--backgrounds", nargs="+", choices=logs.BACKGROUNDS, default=logs.BACKGROUNDS)
    parser.add_argument("--changes", nargs="+", choices=logs.CHANGES, default=list(logs.CHANGES))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers) as pool:
        for part in options.parts:
            PARTS[part](pool, options)


if __name__ == "__main__":
    main()
