"""Runs the CPU benchmarks and prints their tables. `sizes` also redraws the chart in docs/."""

import argparse

from benchmarks import sweeps
from benchmarks.bad_keys import bad_keys
from benchmarks.headline import headline
from benchmarks.memory import memory
from benchmarks.overhead import constant, tiny
from benchmarks.report import machine

_SWEEPS = (sweeps.sizes, sweeps.sets, sweeps.duplicates, sweeps.types, sweeps.batches)
SECTIONS = {section.__name__: section for section in (headline, tiny, constant, bad_keys, memory, *_SWEEPS)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default, all")
    names = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
    print(machine())
    for name in names:
        SECTIONS[name]()


if __name__ == "__main__":
    main()
