"""A real Dask scheduler and two worker processes, on loopback."""

import os
import threading
import time

import numpy as np
import psutil
import pytest
from cases import AVX2, assert_same_tables, stored_tables
from distributed import Client, LocalCluster

import fastnet
from fastnet.kernels.simd import machine
from fastnet.store import write
from fastnet.sweep.cli import main


def test_a_cluster_gives_the_same_rows_though_a_worker_dies(tmp_path, monkeypatch):
    def softer(z):
        return np.tanh(z / 2), (1 - np.tanh(z / 2) ** 2) / 2

    def unit(rng, fan_out, fan_in):
        return rng.normal(size=(fan_out, fan_in)) / fan_in

    def signs(p, g, step, u, beta1=0.5):
        return p - step.lr * np.sign(u := beta1 * u + g), u

    grid = {
        "include": [{"optimizer": signs, "width": 40, "init": unit}],
        "width": range(40, 50),
        "activation": ["relu", softer],
        "init": ["orthogonal", unit],
        "quiet": True,
    }
    fastnet.run_sweep(**grid, out=tmp_path / "threads")
    monkeypatch.setattr(write, "COMMIT_SECONDS", 0)
    out, done_at_the_kill = tmp_path / "cluster", []
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        victim = min(client.run(os.getpid).values())

        def kill_midway():
            while not list(out.glob("runs/part-*")):
                time.sleep(0.01)
            psutil.Process(victim).kill()
            done_at_the_kill.append(len(stored_tables(out)["runs"]))

        threading.Thread(target=kill_midway, daemon=True).start()
        fastnet.run_sweep(**grid, out=out, scheduler=client)
        assert 0 < done_at_the_kill[0] < 126
        assert_same_tables(stored_tables(out), stored_tables(tmp_path / "threads"))

        flags = ["--steps", "5", "--quiet", "--no-figures", "--out", str(tmp_path / "by_address")]
        assert main([*flags, "--scheduler", cluster.scheduler_address]) == 0
        assert len(fastnet.load(tmp_path / "by_address").runs) == 3


def test_a_bad_address_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(fastnet.InputError, match="Cannot reach a Dask scheduler"):
        fastnet.run_sweep(scheduler="nonsense://", out=tmp_path / "out", quiet=True)
    assert not (tmp_path / "out").exists()


def test_an_interrupted_sweep_frees_its_workers(tmp_path, monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):

        def interrupt_once_running(store):
            if any(client.call_stack().values()):
                raise KeyboardInterrupt

        monkeypatch.setattr(write.Writer, "commit_if_due", interrupt_once_running)
        with pytest.raises(KeyboardInterrupt):
            fastnet.run_sweep(steps=10**10, scheduler=client, out=tmp_path / "out", quiet=True)
        assert client.submit(abs, -1).result(timeout=120) == 1


@pytest.mark.skipif("+avx512f" not in machine.FEATURES, reason="needs two widths of vector")
def test_workers_with_narrower_vectors_than_this_machine(tmp_path):
    grid = {"width": 20, "norm": ["none", "batch"], "steps": 20, "dtype": "float64", "quiet": True}
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, env=AVX2, **options) as cluster,
        Client(cluster) as client,
    ):
        there = fastnet.run_sweep(**grid, scheduler=client)
    assert there.runs.cpu.str.endswith("haswell").all()
    here = fastnet.run_sweep(**grid)
    np.testing.assert_allclose(there.curves.loss, here.curves.loss, rtol=1e-9)


def test_a_scheduler_without_workers_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("fastnet.sweep.cluster.FIRST_WORKER_SECONDS", 0.2)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        assert main(["--scheduler", cluster.scheduler_address, "--out", str(tmp_path)]) == 2
    assert "has had no workers" in capsys.readouterr().err
