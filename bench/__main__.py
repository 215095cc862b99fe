import argparse

from bench.measure import describe_machine
from bench.settings import Settings, add_shared_options, existing_folder
from bench.suites import SUITES, run_suite


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench", description="Time gpukmeans beside peers.")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--starts", type=int, default=3, help="starts for each case (default: 3)")
    add_shared_options(parser)
    parser.add_argument(
        "--sets",
        type=existing_folder,
        metavar="FOLDER",
        help="more sets for refine: .npz files with X, and with k or the classes y",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if arguments.starts < 1:
        parser.error("--starts must be 1 or more")

    settings = Settings(
        arguments.starts, arguments.samples, arguments.device, arguments.fashion, arguments.sets
    )
    print(describe_machine(), flush=True)
    for name in arguments.suites or SUITES:
        run_suite(name, settings)


main()
