"""`make bench`: headstart against its peers, and its other marks of time and memory. Use a quiet machine."""

import argparse
import json
import os

from tabulate import tabulate

from benchmarks import marks, peers, scoring

BENCHMARKS = peers.BENCHMARKS | marks.BENCHMARKS | scoring.BENCHMARKS


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; by default the peers'"
    )
    parser.add_argument("--rounds", type=int, default=3, help="timed turns of each program")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--precision", choices=["auto", "fp32"], default="auto", help="in the races")
    options = parser.parse_args()
    os.environ["BENCHMARK_PRECISION"] = options.precision
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark is called {', '.join(unknown)}")

    results = {"hardware": peers.hardware()}
    if not options.json:
        print(tabulate(results["hardware"].items()), flush=True)
    for name in options.names or peers.BENCHMARKS:
        results[name] = BENCHMARKS[name](options.rounds)
        if not options.json:
            print(f"\n{name}\n{tabulate(results[name], 'keys', floatfmt='.2f')}", flush=True)
    if options.json:
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
