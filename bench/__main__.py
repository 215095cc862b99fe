import argparse
from pathlib import Path

from bench.measure import describe_machine
from bench.settings import DEBIAN_FASHION_MNIST, Settings
from bench.suites import SUITES, run_suite


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench", description="Time gpukmeans beside peers.")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--starts", type=int, default=3, help="starts for each case (default: 3)")
    parser.add_argument("-n", "--samples", type=int, help="use only the first rows of each set")
    parser.add_argument("--device", default="cpu", help="where gpukmeans runs (default: cpu)")
    parser.add_argument(
        "--fashion",
        type=Path,
        metavar="FOLDER",
        help="Fashion-MNIST's IDX files (default: where Debian's dataset-fashion-mnist puts them)",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if arguments.starts < 1:
        parser.error("--starts must be 1 or more")
    if arguments.fashion and not arguments.fashion.is_dir():
        parser.error(f"{arguments.fashion} is not a folder")

    fashion = arguments.fashion or DEBIAN_FASHION_MNIST
    settings = Settings(arguments.starts, arguments.samples, arguments.device, fashion)
    print(describe_machine(), flush=True)
    for name in arguments.suites or SUITES:
        run_suite(name, settings)


main()
