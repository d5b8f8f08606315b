"""`make fuzz`: run each target under atheris, one at a time, and say which failed."""

import argparse
import subprocess
import sys

from tests.fuzz import FINDINGS, NAMES

MEGABYTES = 1024
SECONDS_PER_INPUT = 10
LONGEST_INPUT = 8192


def main():
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=")
    parser.add_argument("targets", nargs="*", help=f"default: {' '.join(NAMES)}")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(NAMES):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")

    failed = []
    for name in options.targets or NAMES:
        (FINDINGS / name).mkdir(parents=True, exist_ok=True)
        flags = {
            "max_total_time": options.seconds,
            "rss_limit_mb": MEGABYTES,
            "timeout": SECONDS_PER_INPUT,
            "max_len": LONGEST_INPUT,
            "artifact_prefix": f"{FINDINGS / name}/",
            "verbosity": 0,
            "print_final_stats": 1,
        }
        print(f"== {name}", flush=True)
        command = [sys.executable, "-m", "tests.fuzz.engine", name]
        if subprocess.call([*command, *(f"-{flag}={value}" for flag, value in flags.items())]):
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}. The inputs are in {FINDINGS}.")


main()
