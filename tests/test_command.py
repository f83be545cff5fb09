"""`python -m fastnet.sweep`, as a user runs it."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

import fastnet
from fastnet.__main__ import main
from fastnet.plumbing import resources
from fastnet.plumbing.resources import usable_cores


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sweep(flags):
    return main(["sweep", *shlex.split(flags)])


def test_the_quick_start(capsys):
    assert sweep("") == 0
    printed = capsys.readouterr()
    assert "270/270" in printed.err
    assert "vanishing" in printed.out
    assert len(list(Path("results/quickstart/figures").glob("*.png"))) >= 3
    runs = pd.read_parquet("results/quickstart/runs")
    deep = runs.query("depth == 16 and width == 64").set_index(["activation", "init"]).sort_index()
    assert deep.val_accuracy["relu", "he_normal"].mean() > 0.85
    assert deep.val_accuracy["sigmoid", "he_normal"].max() < 0.15
    assert deep.val_accuracy.xs("small_normal", level="init").max() < 0.15
    assert set(deep.status["relu", "normal"]) == {"diverged"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dpeth 3", "Did you mean '--depth'?"),
        ("--activation relu tahn", "Did you mean 'tanh'?"),
        ("--lr -0.1", "at least 0"),
        ("--lr nan", "at least 0"),
        ("--hidden 64 32", '"64-32"'),
        ("--workers 0", "workers must be"),
        ("--shard 4/3", "I/N"),
        ("--exclude depth=2", "not a TOML table"),
        ("--data absent.csv", "absent.csv"),
        ("--out broken.toml", "not a fastnet result folder"),
        ("absent.toml", "Cannot read"),
        ("broken.toml", "line 2"),
        ("nan.toml", "at least 0"),
        ("empty.toml", "holds no settings"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(flags, message, capsys):
    Path("broken.toml").write_text("depth = 2\nactivation = relu\n")
    Path("nan.toml").write_text("lr = nan")
    Path("empty.toml").write_text("# depth = 2\n")
    assert sweep(flags) == 2
    assert message in capsys.readouterr().err
    assert sorted(os.listdir()) == ["broken.toml", "empty.toml", "nan.toml"]


def test_flags_override_the_file_and_the_recorded_command_repeats_the_sweep(capsys):
    Path("my sweep.toml").write_text(
        '\ufeffhidden = ["4", "8", "4-4"]\nsteps = 500\n'
        'clip = ["none", 1]\nseed = [1, 5]\nresidual = true\n'
        'exclude = [{hidden = "8", clip = 1}]\ninclude = [{activation = "elu(0.5)"}]',
        encoding="utf-8",
    )
    assert sweep("'my sweep.toml' --steps 3 --quiet --no-figures") == 0
    assert capsys.readouterr() == ("", "")
    assert list(pd.read_parquet("results/my sweep/runs").steps) == [3] * 20
    [record] = Path("results/my sweep/sweeps").iterdir()
    command = json.loads(record.read_text())["command"].removeprefix("python -m fastnet.sweep")
    assert sweep(command + " --dry-run") == 0
    assert "20 runs: 20 already done, 0 to train" in capsys.readouterr().out


def test_a_dry_run_lists_and_estimates_but_writes_nothing(capsys):
    assert sweep("--depth 2 50 --seeds 1 --dry-run") == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("2 runs", "50", "to train", "memory", "disk"))
    assert os.listdir() == []


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_an_endless_run_and_keeps_what_finished(stop, status):
    flags = "--steps 10 1000000000 --seeds 1 --out out --include {steps=20}"
    if usable_cores() < 2:
        pytest.skip("the endless run would take the only worker")
    never_due = "from fastnet.store import write; write.COMMIT_SECONDS = 1e9;"
    script = never_due + "import fastnet.sweep.__main__"
    command = [sys.executable, "-c", script, *flags.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("2/3 runs" in line for line in process.stderr)
        process.send_signal(stop)
        assert "2 of 3 runs are safe" in process.stderr.read()
    assert process.returncode == status
    assert sorted(pd.read_parquet("out/runs").steps) == [10, 20]


def test_running_out_of_memory_is_said_without_a_traceback(monkeypatch, capsys):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("fastnet.sweep.trainer.Trainer.__call__", exhausted)
    assert sweep("--steps 1") == 1
    assert "error: The memory ran out" in capsys.readouterr().err


def test_a_program_without_a_console(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    monkeypatch.setattr(sys, "stdout", None)
    assert len(fastnet.run_sweep(steps=1)) == 3
    assert (sweep("--steps 1 --no-figures"), sweep("--steps -1")) == (0, 2)


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/slurm/job_7/step_0", {"memory.max": "max", "slurm/job_7/memory.max": "{}"}),
        ("4:memory:/slurm/job_7", {"memory/slurm/job_7/memory.limit_in_bytes": "{}"}),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": "{}"}),
    ],
)
def test_a_jobs_own_limits_hold(tmp_path, monkeypatch, own, files):
    limit = psutil.Process().memory_info().rss + 2**27
    for name, text in {"own": f"1:cpu:/\n{own}\n", **files}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text.format(limit))
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    with pytest.raises(fastnet.InputError, match="parameters needs"):
        fastnet.run_sweep(width=4000, steps=0, seeds=1)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert usable_cores() == 1


def test_a_damaged_kernel_cache_is_compiled_again(tmp_path):
    script = (
        "import fastnet, numpy as np; from fastnet.kernels.random import epoch_order;"
        "epoch_order(order := np.empty(9, np.int32), 1, 2); print(order)"
    )

    def order():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", script], env=environment)

    wanted = order()
    [kernel] = tmp_path.glob("kernels-*/*")
    for damage in lambda old: old[:200] + bytes(400) + old[600:], lambda old: old[:-9]:
        kernel.write_bytes(damaged := damage(kernel.read_bytes()))
        assert order() == wanted
        assert kernel.read_bytes() != damaged
    written = kernel.stat().st_mtime_ns
    assert (order(), kernel.stat().st_mtime_ns) == (wanted, written)


def test_help_loads_no_heavy_library():
    script = (
        "import sys, runpy, atexit; sys.argv[1:] = ['--help'];"
        "atexit.register(lambda: print({'numba', 'pandas', 'scipy'} & set(sys.modules)));"
        "runpy.run_module('fastnet.sweep', run_name='__main__')"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "--batch-size" in printed
    assert printed.endswith("set()\n")


def test_an_edit_to_any_kernel_moves_the_cache(tmp_path):
    copy = shutil.copytree(Path(fastnet.__file__).parent, tmp_path / "fastnet")
    script = "from fastnet.kernels.simd.cache import cache_folder; print(cache_folder())"

    def cache_folder(**variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        return subprocess.check_output([sys.executable, "-c", script], env=environment)

    before = cache_folder()
    assert cache_folder() == before != cache_folder(NUMBA_CPU_NAME="generic")
    with (copy / "kernels" / "simd" / "elementary.py").open("a") as file:
        file.write("# edited\n")
    assert cache_folder() != before


def test_a_value_beyond_float32_is_refused_before_anything_is_written(capsys):
    Path("big.csv").write_text(
        "a,y\n" + "".join(f"{i % 7}.5,{i % 2}\n" for i in range(50)) + "1e60,1\n"
    )
    assert sweep("--data big.csv --target y --standardize false") == 2
    assert "float64" in capsys.readouterr().err
    assert os.listdir() == ["big.csv"]
