import argparse
import os
import re
import subprocess
import sys
import warnings

from bench.grid import instructions, report
from bench.grid.cases import CASES
from bench.grid.limits import Limits
from bench.grid.running import run_case
from bench.measure import describe_machine
from bench.settings import Settings, add_shared_options, find_fashion

# How long each contender goes on repeating a row.
_SECONDS = 1.5
_QUICK_SECONDS = 0.1


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.grid", description="Time every row beside its fastest peer, worst first."
    )
    parser.add_argument("--quick", action="store_true", help="the main rows, with fewer repeats")
    parser.add_argument(
        "--only", type=re.compile, default="", metavar="PATTERN", help="rows whose names match"
    )
    parser.add_argument("--seconds", type=float, help="how long each contender repeats a row")
    parser.add_argument("--list", action="store_true", help="print the rows' names and stop")
    parser.add_argument("--avx2", action="store_true", help="hold every library to AVX2")
    parser.add_argument("--restarted", action="store_true", help=argparse.SUPPRESS)
    add_shared_options(parser)
    arguments = parser.parse_args()

    cases = [case for case in CASES if case.quick or not arguments.quick]
    cases = [case for case in cases if arguments.only.search(case.name)]
    if not find_fashion(arguments.fashion):
        print("Fashion-MNIST is left out. Give its folder with --fashion.", file=sys.stderr)
        cases = [case for case in cases if case.data.source != "fashion"]
    if not cases:
        parser.error("no row matches --only; --list prints their names")
    if arguments.list:
        print(*(case.name for case in cases), sep="\n")
        return
    if arguments.avx2 and not instructions.has_avx2():
        parser.error("this processor has no AVX2")
    environment = instructions.environment(arguments.avx2)
    if environment != dict(os.environ) and not arguments.restarted:
        # Libraries read these variables as they load, and NumPy has loaded already.
        again = [sys.executable, "-m", "bench.grid", *sys.argv[1:], "--restarted"]
        sys.exit(subprocess.call(again, env=environment))

    print(describe_machine())
    instructions.print_reports()
    warnings.simplefilter("ignore")  # Most fits are stopped early on purpose.
    settings = Settings(1, arguments.samples, arguments.device, arguments.fashion)
    limits = Limits.measure() if arguments.device == "cpu" else None
    seconds, rows = arguments.seconds or (_QUICK_SECONDS if arguments.quick else _SECONDS), []
    for place, case in enumerate(cases, 1):
        rows.append(run_case(case, settings, seconds))
        print(f"[{place}/{len(cases)}] {report.line(rows[-1], limits)}", file=sys.stderr)
    report.print_tables(rows, limits, arguments.device)
    sys.exit(any(row.ours.seconds is None for row in rows))


main()
