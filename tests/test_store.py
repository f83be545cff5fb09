"""Resuming, crashes, full disks, and sharing a folder."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cases import assert_same_tables, of_runs, stored_tables

import fastnet
from fastnet import InputError
from fastnet.plumbing import files
from fastnet.plumbing.files import patiently
from fastnet.store import folder, inventory, write
from fastnet.store.schema import SCHEMAS

GRID = {"data": "moons", "depth": [1, 2], "width": [4, 8], "steps": 40, "seeds": 2, "quiet": True}


def sweep(out, **settings):
    return fastnet.run_sweep(**GRID | settings, out=out)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    sweep(out)
    return stored_tables(out)


def snapshot(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_a_second_sweep_trains_only_what_is_missing(tmp_path, unbroken, capsys):
    first = sweep(tmp_path, width=4).runs
    assert len(sweep(tmp_path, quiet=False).runs) == 8
    assert "8 runs: 4 already done, 4 to train" in capsys.readouterr().err
    assert_same_tables(stored_tables(tmp_path), unbroken)
    pd.testing.assert_frame_equal(sweep(tmp_path, width=4).runs, first)


def test_finer_logging_gives_the_finer_rows_and_counts_no_seed_twice(tmp_path):
    for log_every in 20, 1, 10:
        sweep(tmp_path, log_every=log_every)
    results = fastnet.load(tmp_path)
    assert len(results.curves) == 8 * 41
    assert list(results.summary().n_seeds) == [2] * 4
    sweep(tmp_path, log_every=1, eval_every=1)
    assert fastnet.load(tmp_path).curves.val_loss.count() == 8 * 41


@pytest.mark.filterwarnings("ignore:.*give the target away")
def test_changed_data_under_one_name_is_another_run(tmp_path):
    ids = []
    for name, last in ("a.csv", 0), ("a.csv", 1), ("b.csv", 1):
        (tmp_path / name).write_text("x,y\n" + "1.5,0\n2.5,1\n" * 20 + f"3.5,{last}\n")
        ids.append(
            set(sweep(tmp_path / "out", data=tmp_path / name, target="y", folds=2).runs.run_id)
        )
    assert ids[0].isdisjoint(ids[1])
    assert ids[1] == ids[2]


# A server that forks each sweep, so that a hundred of them cost one start-up. It answers each line
# with the child's exit status. "after S" is killed from outside, and "at N" dies at the Nth write.
VICTIMS = """
import os, signal, sys, time
import fastnet
from fastnet.store import parts, write

write.COMMIT_SECONDS, parts.PART_BYTES = 0, 20_000
grid = eval(sys.argv[1])
fastnet.run_sweep(**grid)

def dying(function):
    def call(*arguments):
        global left
        if (left := left - 1) == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)
    return call

for line in sys.stdin:
    kind, when, out = line.rstrip().split(" ", 2)
    if not (child := os.fork()):
        left = int(when) if kind == "at" else -1
        os.replace, os.rename, os.fsync = map(dying, (os.replace, os.rename, os.fsync))
        fastnet.run_sweep(**grid, out=out)
        os._exit(0)
    if kind == "after":
        while not os.path.exists(out):
            time.sleep(0.001)
        time.sleep(float(when))
        os.kill(child, signal.SIGKILL)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture
def victims():
    servers = []

    def start(grid):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        servers.append(
            server := subprocess.Popen([sys.executable, "-c", VICTIMS, repr(grid)], **pipes)
        )

        def is_killed(order):
            print(order, file=server.stdin, flush=True)
            status = int(server.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            return status != 0

        return is_killed

    yield start
    for server in servers:
        server.communicate()


def assert_readable(out):
    if out.exists():
        tables = stored_tables(out)
        assert tables["runs"].run_id.is_unique
        assert set(tables["runs"].run_id) <= set(tables["curves"].run_id) & set(
            tables["layers"].run_id
        )
        return len(tables["runs"])
    return 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_killed_at_twenty_random_moments(tmp_path, victims):
    grid = GRID | {"width": range(1, 151), "steps": 200, "seeds": 1}
    fastnet.run_sweep(**grid, out=tmp_path / "unbroken")
    is_killed, rng, kills, partly_done = victims(grid), np.random.default_rng(0), 0, 0
    for number in count():
        out = tmp_path / str(number)
        while kills < 20 and is_killed(f"after {rng.uniform(0, 0.5)} {out}"):
            kills += 1
            partly_done += 0 < assert_readable(out) < 300
        fastnet.run_sweep(**grid, out=out)
        assert_same_tables(stored_tables(out), stored_tables(tmp_path / "unbroken"))
        if kills == 20:
            break
    assert partly_done


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_killed_between_any_two_writes(tmp_path, victims):
    grid = GRID | {"depth": 1, "workers": 1}  # two blocks: a new part, and then a replaced one
    fastnet.run_sweep(**grid, out=tmp_path / "unbroken")
    is_killed, wanted, seen = victims(grid), stored_tables(tmp_path / "unbroken"), set()
    for write_number in count(1):
        out = tmp_path / str(write_number)
        if not is_killed(f"at {write_number} {out}"):
            break
        seen.add(assert_readable(out))
        fastnet.run_sweep(**grid, out=out)
        assert_same_tables(stored_tables(out), wanted)
        assert [path.name for path in out.rglob(".*")] == []
    assert write_number > 40
    assert seen == {0, 2, 4}


@pytest.mark.parametrize("good_writes", range(4, 8))
def test_a_full_disk_loses_nothing(tmp_path, unbroken, monkeypatch, good_writes):
    real, calls = pq.write_table, count()

    def write_table(table, file, **options):
        if len(table) and next(calls) >= good_writes:
            file.write(b"PAR1")
            raise OSError(errno.ENOSPC, "No space left on device")
        real(table, file, **options)

    with monkeypatch.context() as patch:
        patch.setattr(pq, "write_table", write_table)
        patch.setattr(write, "COMMIT_SECONDS", 0)
        with pytest.raises(OSError, match="runs are safe in"):
            sweep(tmp_path)
    assert 0 < assert_readable(tmp_path) < 8
    sweep(tmp_path)
    assert_same_tables(stored_tables(tmp_path), unbroken)


@pytest.mark.parametrize("has_locks", [True, False])
def test_two_sweeps_at_once_with_a_reader(tmp_path, monkeypatch, has_locks):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    sweep(tmp_path / "wanted", width=range(1, 31))
    monkeypatch.setattr(write, "COMMIT_SECONDS", 0)
    for name in () if has_locks else ("flock", "lockf"):
        monkeypatch.setattr(pytest.importorskip("fcntl"), name, refuse)
    out, sizes = tmp_path / "shared", set()
    with ThreadPoolExecutor() as pool:
        sweeps = [pool.submit(sweep, out, width=range(n, n + 20)) for n in (1, 11)]
        while not all(future.done() for future in sweeps):
            if out.exists():
                sizes.add(len(patiently(stored_tables, out)["runs"]))
    assert [len(future.result().verdicts()) for future in sweeps] == [80, 80]
    assert len(sizes) > 2
    assert_same_tables(stored_tables(out), stored_tables(tmp_path / "wanted"))


def test_shards_add_up_in_one_folder_or_several(tmp_path, unbroken):
    for number in 1, 2, 3:
        sweep(tmp_path / "one", shard=f"{number}/3")
        sweep(tmp_path / str(number), shard=f"{number - 1}/3")
    parts = [tmp_path / name for name in "123"]
    assert_same_tables(stored_tables(tmp_path / "one"), unbroken)
    assert_same_tables(stored_tables(*parts), unbroken)
    overlapping = fastnet.load([*parts, tmp_path / "one"])
    assert (len(overlapping.runs), len(overlapping.layers)) == (8, len(unbroken["layers"]))


@pytest.mark.parametrize("stranger", ["notes.txt", "runs/mine.parquet", "curves/mine.parquet"])
def test_a_foreign_folder_is_refused_untouched(tmp_path, stranger):
    (tmp_path / stranger).parent.mkdir(exist_ok=True)
    (tmp_path / stranger).write_text("mine")
    with pytest.raises(InputError, match="not a fastnet result folder"):
        sweep(tmp_path)
    assert snapshot(tmp_path) == {tmp_path / stranger: b"mine"}


def test_a_newer_folder_is_refused_untouched(tmp_path):
    sweep(tmp_path, width=4)
    newer = SCHEMAS["runs"].with_metadata({folder.VERSION_KEY: "99"})
    pq.write_table(newer.empty_table(), tmp_path / "runs" / folder.SCHEMA_FILE)
    before = snapshot(tmp_path)
    for call in sweep, fastnet.load:
        with pytest.raises(InputError, match="Upgrade fastnet"):
            call(tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("table", ["runs", "layers"])
@pytest.mark.parametrize(
    "damage", [lambda old: old[:-50], lambda old: old[:60] + bytes(20) + old[80:]]
)
def test_a_damaged_part_is_named_and_its_remedy_works(tmp_path, unbroken, table, damage):
    sweep(tmp_path, width=4)
    [part] = (tmp_path / table).glob("part-*")
    sweep(tmp_path)
    part.write_bytes(damage(part.read_bytes()))
    with pytest.raises(InputError, match=f"{part.name} is damaged. Delete .*runs.{part.name}"):
        getattr(fastnet.load(tmp_path), table)
    (tmp_path / "runs" / part.name).unlink()
    sweep(tmp_path)
    assert_same_tables(stored_tables(tmp_path), unbroken)


@pytest.mark.parametrize("moment", range(1, 9))
def test_ctrl_c_inside_a_commit_stores_each_run_once(tmp_path, unbroken, monkeypatch, moment):
    real, calls = os.replace, count()

    def replace(*paths):
        real(*paths)
        if next(calls) == moment:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(write, "COMMIT_SECONDS", 0)
        patch.setattr(os, "replace", replace)
        sweep(tmp_path)
    sweep(tmp_path)
    assert_same_tables(stored_tables(tmp_path), unbroken)


def test_a_renamed_file_still_gives_its_networks(tmp_path):
    pd.DataFrame({"a": np.sin(range(60)), "y": np.arange(60) % 2}).to_csv(tmp_path / "old.csv")
    results = sweep(tmp_path / "out", data=tmp_path / "old.csv", target="y")
    run_id, rows = results.runs.run_id[0], pd.DataFrame({"a": [0.5]})
    wanted = results.network(run_id).predict_proba(rows)
    (tmp_path / "old.csv").rename(tmp_path / "new.csv")
    with pytest.raises(InputError, match="pass them as data="):
        results.network(run_id)
    results = sweep(tmp_path / "out", data=tmp_path / "new.csv", target="y")
    np.testing.assert_array_equal(results.network(run_id).predict_proba(rows), wanted)


@pytest.mark.parametrize("table", SCHEMAS)
def test_ctrl_c_inside_the_last_commit_still_stores_it(tmp_path, unbroken, monkeypatch, table):
    real, presses = os.replace, iter([True, True])

    def replace(source, target):
        if Path(target).match(f"{table}/part-*") and next(presses, False):
            raise KeyboardInterrupt
        real(source, target)

    monkeypatch.setattr(write, "COMMIT_SECONDS", np.inf)
    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(KeyboardInterrupt, match="8 of 8 runs are safe"):
        sweep(tmp_path)
    assert_same_tables(stored_tables(tmp_path), unbroken)


@pytest.mark.parametrize("table", SCHEMAS)
def test_a_part_that_a_reader_holds_open_does_not_stop_the_sweep(
    tmp_path, unbroken, monkeypatch, table
):
    """As on Windows, where a scanner also holds each new file for a moment."""
    real, scanned = os.replace, set()

    def replace(source, target):
        if source not in scanned or (target.match(f"{table}/part-*") and target.exists()):
            scanned.add(source)
            raise PermissionError(errno.EACCES, "Access is denied")
        real(source, target)

    monkeypatch.setattr(write, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(files, "PAUSES", [0])
    monkeypatch.setattr(files, "os", SimpleNamespace(**vars(os) | {"replace": replace}))
    sweep(tmp_path)
    assert_same_tables(stored_tables(tmp_path), unbroken)


@pytest.fixture
def earlier(tmp_path, monkeypatch):
    """`tmp_path / "out"` is whole, and this is a copy of it from after the first commit."""
    real, copy = write.Writer.commit_if_due, tmp_path / "earlier"

    def commit_and_copy(writer):
        real(writer)
        if writer.finished and not copy.exists():
            shutil.copytree(tmp_path / "out", copy)

    with monkeypatch.context() as patch:
        patch.setattr(write, "COMMIT_SECONDS", 0)
        patch.setattr(write.Writer, "commit_if_due", commit_and_copy)
        sweep(tmp_path / "out", workers=1)
    return copy


@pytest.mark.parametrize("is_missing", [False, True])
@pytest.mark.parametrize("table", ["curves", "layers", "starts"])
def test_a_copy_made_during_a_sweep_counts_only_whole_runs(
    tmp_path, unbroken, earlier, table, is_missing
):
    [part] = (tmp_path / "out" / table).glob("part-*")
    if is_missing:
        part.unlink()
    else:
        shutil.copy(earlier / table / part.name, part)
    whole = [] if is_missing else list(fastnet.load(earlier).runs.run_id)
    results = fastnet.load(tmp_path / "out")
    with pytest.warns(UserWarning, match=f"Left out {8 - len(whole)} runs"):
        assert len(results) == len(whole)
    if whole:
        pd.testing.assert_frame_equal(results.verdicts(), fastnet.load(earlier).verdicts())
    sweep(tmp_path / "out", width=5)
    assert len(pd.read_parquet(tmp_path / "out/runs")) == 12  # none goes until it is replaced
    sweep(tmp_path / "out")
    tables = stored_tables(tmp_path / "out")
    assert_same_tables(of_runs(tables, unbroken["runs"].run_id), unbroken)


def test_rows_that_are_ahead_of_the_runs_table_are_not_doubled(tmp_path, unbroken, earlier):
    shutil.copytree(earlier / "runs", tmp_path / "out/runs", dirs_exist_ok=True)
    pd.testing.assert_frame_equal(
        fastnet.load(tmp_path / "out").layers, fastnet.load(earlier).layers
    )
    sweep(tmp_path / "out")
    assert_same_tables(stored_tables(tmp_path / "out"), unbroken)


def test_two_folders_merged_by_copying_count_each_run_once(tmp_path, unbroken):
    for name, settings in ("a", {"width": 4}), ("a", {"depth": 1}), ("b", {"depth": 2}):
        sweep(tmp_path / name, **settings)
    wanted = fastnet.load([tmp_path / "a", tmp_path / "b"])
    shutil.copytree(tmp_path / "a", tmp_path / "both")
    shutil.copytree(tmp_path / "b", tmp_path / "both", dirs_exist_ok=True)
    merged = fastnet.load(tmp_path / "both")
    assert len(merged.curves) == len(unbroken["curves"])
    pd.testing.assert_frame_equal(merged.verdicts(), wanted.verdicts())
    sweep(tmp_path / "both", width=4)
    assert_same_tables(stored_tables(tmp_path / "both"), unbroken)


def test_files_that_fastnet_did_not_write_are_ignored_and_kept(tmp_path, unbroken):
    sweep(tmp_path, width=4)
    for part in list(tmp_path.glob("*/part-*")):
        shutil.copy(part, part.with_stem(f"{part.stem} (conflicted copy)"))
    for name in "layers/part-mine.parquet", "runs/.mine.draft", "sweeps/notes.json":
        (tmp_path / name).write_text("[1]")
    before = snapshot(tmp_path)
    with pytest.warns(UserWarning, match="did not write .*part-mine"):
        sweep(tmp_path)
    assert before.items() <= snapshot(tmp_path).items()
    with pytest.warns(UserWarning, match="Ignored 'notes.json'"):
        results = fastnet.load(tmp_path)
        assert len(results.summary()) == 4
    assert (len(results.verdicts()), len(results.curves)) == (8, len(unbroken["curves"]))


@pytest.mark.parametrize("content", ["", "[1]", "{}"])
def test_a_damaged_record_is_named(tmp_path, content):
    sweep(tmp_path)
    [record] = (tmp_path / "sweeps").iterdir()
    record.write_text(content)
    with pytest.raises(InputError, match=f"{record.name} is damaged"):
        fastnet.load(tmp_path).summary()


def test_one_more_sweep_opens_no_other_sweeps_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(inventory, "FEWEST_INDEXED_PARTS", 2)
    for width in range(1, 6):
        sweep(tmp_path, width=width)
    old, real, opened = set(os.listdir(tmp_path / "runs")), pa.OSFile, set()
    monkeypatch.setattr(pa, "OSFile", lambda path: opened.add(Path(path).name) or real(path))
    results = sweep(tmp_path, width=6)
    assert results.summary()["n_runs"].sum() == results.layers["run_id"].nunique() == 4
    assert opened & old == {"0-schema.parquet"}

    min((tmp_path / "curves").glob("part-*")).unlink()  # the index must not hide this
    with pytest.warns(UserWarning, match="Left out 4 runs"):
        assert len(fastnet.load(tmp_path)) == 20
    (tmp_path / inventory.INDEX).write_text("[")
    assert len(sweep(tmp_path, width=range(1, 7)).verdicts()) == 24


@pytest.mark.parametrize("is_empty", [False, True])
def test_a_lock_that_nobody_holds_expires(tmp_path, monkeypatch, is_empty):
    monkeypatch.setattr(folder, "LEASE_SECONDS", 0.5)
    monkeypatch.setattr(folder, "EMPTY_LEASE_SECONDS", 0.2)
    with folder.lock(tmp_path):
        copied = (tmp_path / ".lease").read_bytes()
    (tmp_path / ".lease").write_bytes(b"" if is_empty else copied)
    assert len(sweep(tmp_path)) == 8
