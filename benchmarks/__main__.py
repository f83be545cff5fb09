"""python -m benchmarks [NAME ...] [--write]: print the tables and draw the plot. Needs Linux."""

import json
import os
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path

from benchmarks import plot
from benchmarks.rows import as_markdown
from experiments.__main__ import with_section

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGES = DOCS / "performance.md", DOCS / "fitting.md"
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
# By name: the module and the function that yield the rows, the cores to use, and any variables.
TABLES = {
    "peers": ("training", "usual", 1, {}),
    "zeros": ("training", "with_zeros", 1, {}),
    "cores": ("training", "on_two_cores", 2, {}),
    "awkward": ("training", "awkward", 1, {}),
    "features": ("training", "features", 1, {}),
    "muon": ("muon", "steps", 1, {}),
    "avx2": ("training", "narrow_cpu", 1, AVX2),
    "overheads": ("sweeps", "overheads", 1, {}),
    "commands": ("sweeps", "commands", 2, {}),
    "scale": ("sweeps", "scale", 2, {}),
    "growth": ("growth", "tenfold", 2, {}),
    "halving": ("halving", "beside_the_grid", 2, {}),
    "optuna": ("sampling", "beside_optuna", 2, {}),
    "tables": ("tables", "scores", 2, {}),
    "intervals": ("tables", "intervals", 2, {}),
    "realmlp": ("tables", "beside_realmlp", 2, {}),
    "networks": ("networks", "calls", 1, {}),
    "loading": ("loading", "large_csv", 2, {}),
    "reading": ("reading", "steps", 2, {}),
    "questions": ("reading", "questions", 2, {}),
}


def measure(module, function, n_cores, variables):
    """In a process of its own, which is tied to its cores before any library counts them."""
    cores = sorted(os.sched_getaffinity(0))[-n_cores:]
    native = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    script = (
        f"import json; from benchmarks.{module} import {function} as f; print(json.dumps([*f()]))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script],
        env=native | variables,
        cwd=DOCS.parent,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return json.loads(printed.splitlines()[-1])


def main():
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Of {', '.join(TABLES)}.")
    parser.add_argument("--write", action="store_true", help="Put the results into docs/.")
    flags = parser.parse_args()
    for name in set(flags.names) - set(TABLES):
        parser.error(f"there is no table {name!r}. Choose from {', '.join(TABLES)}.")
    for name in flags.names or TABLES:
        rows = measure(*TABLES[name])
        print(f"## {name}\n\n{as_markdown(rows)}\n", flush=True)
        if name == "peers":
            picture = (DOCS if flags.write else Path("build")) / "speed.png"
            picture.parent.mkdir(exist_ok=True)
            plot.draw(rows, picture)
            print(f"Plot: {picture}\n")
        if flags.write:
            [manual] = (page for page in PAGES if f"<!-- {name} -->" in page.read_text("utf-8"))
            manual.write_text(
                with_section(manual.read_text("utf-8"), name, as_markdown(rows)), "utf-8"
            )


if __name__ == "__main__":
    main()
