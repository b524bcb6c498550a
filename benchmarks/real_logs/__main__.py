"""Alarms on logs made from public data, at default settings: python -m benchmarks.real_logs [PART ...]

quiet       alerts, incidents and decisions on the logs as they are
events      whether each real event opens an incident
incidents   every incident, to be read
faults      how many of the faults that are put into the logs are named in time
peers       Driftloop, NannyML and Evidently on the logs' features alone

BENCHMARK_DATA names the folder of data sets. If BENCHMARK_CACHE names a folder, the logs are built once and kept there.
"""

from concurrent.futures import ProcessPoolExecutor

from benchmarks.harness import argument_parser
from benchmarks.real_logs import reports
from benchmarks.real_logs.datasets import DATASETS
from benchmarks.real_logs.faults import KIND_GROUPS
from benchmarks.real_logs.peers import TOOLS
from benchmarks.real_logs.runs import Runs

PARTS = {
    part.__name__: part for part in (reports.quiet, reports.events, reports.incidents, reports.faults, reports.peers)
}


def main():
    parser = argument_parser(__doc__, PARTS)
    parser.add_argument("--logs", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--kinds", nargs="+", choices=KIND_GROUPS, default=list(KIND_GROUPS), help="of fault")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS, help="for the part `peers`")
    parser.add_argument("--seeds", type=int, default=2, help="how many times each log is given faults")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--list-misses", action="store_true", help="in the part `faults`")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers) as pool:
        runs = Runs(pool, seeds=range(options.first_seed, options.first_seed + options.seeds))
        for part in options.parts:
            PARTS[part](runs, options)


if __name__ == "__main__":
    main()
