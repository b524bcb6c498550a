"""The benchmark's parts. Each prints Markdown tables, with the main logs and the further ones apart."""

import math
from itertools import chain

import numpy as np

from benchmarks.harness import print_header, print_row
from benchmarks.real_logs import scoring
from benchmarks.real_logs.datasets import GROUPS
from benchmarks.real_logs.events import EVENTS
from benchmarks.real_logs.faults import KIND_GROUPS
from benchmarks.real_logs.peers import EVIDENTLY_DAYS
from benchmarks.real_logs.scoring import QuietScore


def _groups(options):
    """Each group's name and its chosen logs, if it has any."""
    chosen = {group: [name for name in names if name in options.logs] for group, names in GROUPS.items()}
    return [(group, names) for group, names in chosen.items() if names]


def _print_shares(title, shares, *more):
    print_row(title, *("" if math.isnan(share) else f"{share:.1%}" for share in [*shares, np.mean(shares)]), *more)


def _print_rates(title, rates, *more):
    print_row(title, *(f"{rate:.1f}" for rate in [*rates, np.mean(rates)]), *more)


def _print_counts(title, counts, *more):
    print_row(title, *counts, sum(counts), *more)


def _print_trials(title, outcomes, *more):
    """`outcomes` has a list of booleans for each log. The last cell pools them."""
    cells = [*outcomes, list(chain(*outcomes))]
    print_row(title, *(f"{scoring.share(cell):.0%} of {len(cell)}" if cell else "" for cell in cells), *more)


# Each row's title, its figure, how that is printed, and its target.
_QUIET_ROWS = [
    ("Days in alert with no `retrain`", QuietScore.in_alert_without_retrain, _print_shares, "at most 5% on each"),
    ("Pages a year", QuietScore.pages_a_year, _print_rates, "6 on average, at most 10"),
    ("Notices a year", QuietScore.notices_a_year, _print_rates, "15 on average"),
    ("Days with a notice open", QuietScore.notice_open, _print_shares, ""),
    ("Days with rows that are not judged", QuietScore.not_judged, _print_shares, "at most 5% on each"),
    ("False data faults on a column, a year", QuietScore.column_faults_a_year, _print_rates, "1.5 on average"),
    ("Days with `fix_data`", QuietScore.fix_data, _print_shares, "at most 2% on each"),
    ("Units named wrongly", QuietScore.units_named, _print_counts, "0"),
    ("`retrain` when a fresh model gains under 2%", QuietScore.retrains_at_small_gain, _print_trials, "at most 20%"),
    ("`retrain` when it gains 10% or more", QuietScore.retrains_at_large_gain, _print_trials, "at least 80%"),
]


def quiet(runs, options):
    for group, names in _groups(options):
        evaluated, gains = runs.intact(names), runs.fresh_gains(names)
        scores = [QuietScore(evaluated[name], gains[name]) for name in names]
        print_header(f"The {group} logs as they are, with their models and labels.", "", *names, "All", "Target")
        for title, figure, print_values, target in _QUIET_ROWS:
            print_values(title, list(map(figure, scores)), target)
        features_only = map(QuietScore, runs.intact(names, features_only=True).values())
        _print_shares("Days in alert on features alone", [score.in_alert() for score in features_only], "")


def events(runs, options):
    chosen = [event for event in EVENTS if event.log in options.logs]
    evaluated = runs.intact([event.log for event in chosen])
    print_header("Real events, and the incidents that they open.", "Event", "Opened", "Kind", "Severity", "Summary")
    for event in chosen:
        opened = event.incidents_in(evaluated[event.log])
        for incident in opened:
            print_row(event.name, f"{incident.opened:%F}", incident.kind, incident.severity, incident.summary)
        if not opened:
            print_row(event.name, "missed", "", "", "")


def incidents(runs, options):
    for name, evaluated in runs.intact(options.logs).items():
        title = f"{name}: {len(evaluated.incidents)} incidents in {len(evaluated.windows)} days."
        print_header(title, "Opened", "Closed", "Kind", "Severity", "Resolution", "Summary")
        for incident in evaluated.incidents:
            dates = f"{incident.opened:%F}", f"{incident.closed:%F}" if incident.closed else "open"
            print_row(*dates, incident.kind, incident.severity, incident.resolution or "", incident.summary)


def faults(runs, options):
    for group, names in _groups(options):
        for kind_group in options.kinds:
            broken = runs.broken(names, kind_group)
            title = f"The {kind_group} faults in the {group} logs: the share named in time. Seeds: {options.seeds}."
            print_header(f"{title} The target is 95%, and no unit named wrongly.", "Fault", *names, "All")
            _print_fault_rows(broken.values(), KIND_GROUPS[kind_group])
            if options.list_misses:
                _list_misses(broken, options.first_seed)


def _print_fault_rows(runs_by_log, kinds):
    scores_by_log = [[score for run in runs for score in scoring.score_faults(*run)] for runs in runs_by_log]

    def print_named(title, is_counted):
        _print_trials(title, [[score.is_named for score in filter(is_counted, scores)] for scores in scores_by_log])

    for kind in kinds:
        print_named(kind, lambda score, kind=kind: score.fault.kind == kind)
    print_named("All", lambda score: True)
    print_named("Those that began while a notice was open", lambda score: score.began_during_notice)
    wrong_units = [sum(len(scoring.wrongly_named_units(*run)) for run in runs) for runs in runs_by_log]
    _print_counts("Units named wrongly", wrong_units)


def _list_misses(broken, first_seed):
    print()
    for name, runs in broken.items():
        for seed, run in enumerate(runs, first_seed):
            for fault in (score.fault for score in scoring.score_faults(*run) if not score.is_named):
                print(f"- {name}, seed {seed}, {fault.start:%F}: missed {fault.kind} in {', '.join(fault.columns)}")
            for incident in scoring.wrongly_named_units(*run):
                print(f"- {name}, seed {seed}, {incident.opened:%F}: wrong unit: {incident.summary}")


# The field of ToolScore, how it is printed, its title, and the tools that have it.
_PEER_ROWS = [
    ("days_in_alert", _print_shares, "days in alert", ("driftloop", "nannyml", "evidently")),
    ("notice_open", _print_shares, "days with a notice open", ("driftloop",)),
    ("runs_a_year", _print_rates, "runs of alerts a year", ("driftloop", "nannyml", "evidently")),
    ("newly_alerted", _print_trials, "faults with a new alert on their column", ("driftloop", "nannyml", "evidently")),
    ("alerted", _print_trials, "faults with a new or standing alert on it", ("nannyml", "evidently")),
]


def peers(runs, options):
    for group, names in _groups(options):
        title = (
            f"The {group} logs' features alone. Evidently sees {EVIDENTLY_DAYS} days of each. Seeds: {options.seeds}."
        )
        print_header(title, "", *names, "All")
        for tool in options.tools:
            scores = runs.tool_scores(names, tool).values()
            for field, print_values, measure, tools in _PEER_ROWS:
                if tool in tools:
                    print_values(f"{tool}: {measure}", [getattr(score, field) for score in scores])
