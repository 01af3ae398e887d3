"""Runs the CPU benchmarks and prints their tables. `sizes` also redraws the chart in docs/."""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path


def _speed_up_numpy() -> None:
    """Turn off NumPy's AVX-512 on Zen 4, where its sort is five times as fast without. Call before importing NumPy."""
    if re.search(r"AuthenticAMD\s+cpu family\s*: 25\b", Path("/proc/cpuinfo").read_text()):
        os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL AVX512_SPR")


def _sections() -> dict[str, Callable[[], None]]:
    from benchmarks import (
        bad_keys,
        core_for_core,
        cores,
        functions,
        headline,
        lowered,
        memory,
        overhead,
        rewrites,
        rules,
        sweeps,
    )

    sections = (
        core_for_core.cpp,
        *(headline.headline, headline.every_peer, headline.pooling, headline.standard, headline.strings),
        functions.functions,
        *(cores.cores, cores.threads, overhead.tiny, overhead.small, overhead.constant),
        *(bad_keys.bad_keys, memory.memory),
        *(rules.rules, rewrites.rewrites, lowered.lowered),
        *(sweeps.sizes, sweeps.sets, sweeps.duplicates, sweeps.types, sweeps.batches),
    )
    return {section.__name__: section for section in sections}


def main() -> None:
    _speed_up_numpy()
    from benchmarks.report import machine

    sections = _sections()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"all, or any of {', '.join(sections)}", default=["cpp", "headline"]
    )
    names = parser.parse_args().sections
    names = list(sections) if names == ["all"] else names
    if unknown := set(names) - set(sections):
        parser.error(f"there is no section {min(unknown)}; choose from {', '.join(sections)}")
    print(machine())
    for name in names:
        sections[name]()


if __name__ == "__main__":
    main()
