"""Saving and resuming."""

import json
import os
import signal
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import optax
import pytest

import betjax as bj
from betjax.api.monitor import Monitor
from betjax.checkpoints import archive
from betjax.checkpoints.codec import Codec
from betjax.recipes.auto import auto, columnwise
from betjax.recipes.neural import neural
from tests.checkpoints.fixtures import mixed as batch

ROOT = Path(__file__).parents[2]


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": "123"}, capture_output=True, text=True)


def labelled(number):
    """A batch with more labels than slots, so that some are hashed."""
    return [side.assign(plan=side["seen"].dt.second.astype(str) + "s") for side in batch(number)]


def uneven_batches():
    sizes = (3, 3), (75, 75), (75, 40), (50, 75), (75, 75), (75, 75)
    return [[side[:rows] for side, rows in zip(labelled(at), both, strict=True)] for at, both in enumerate(sizes)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "monitor.ckpt"


@pytest.fixture
def saved(path):
    monitor = Monitor()
    monitor.update(*batch(0))
    monitor.save(path)
    return monitor


def rewrite(path, change):
    manifest, arrays = archive.read(path)
    change(manifest)
    archive.write(path, manifest, arrays)


@pytest.mark.slow
def test_a_new_process_resumes_exactly_from_any_point(tmp_path):
    monitor, batches = Monitor(seed=5), uneven_batches()
    for done, (x, y) in enumerate(batches):
        monitor.save(tmp_path / str(done))
        monitor.update(x, y)
    assert Monitor.load(tmp_path / "5").result.rejected
    code = """if True:
        import json, sys
        from tests.checkpoints.test_checkpoint import Monitor, uneven_batches
        batches = uneven_batches()
        for done in (0, 1, 2, 5):
            monitor = Monitor.load(f"{sys.argv[1]}/{done}")
            results = [monitor.update(x, y) for x, y in batches[done:]]
            print(json.dumps([results[-1].to_dict(), results[-1].log_wealth.tolist()]))
    """
    child = python(code, tmp_path)
    expected = [monitor.result.to_dict(), monitor.result.log_wealth.tolist()]
    assert list(map(json.loads, child.stdout.splitlines())) == [expected] * 4, child.stderr


def test_settings_come_from_the_file_not_from_defaults(path, rng):
    monitor = Monitor(bj.bounded_mean([0, 0, -1], 2), alpha=0.2, seed=7, paired=True, ignore=3)
    monitor.update(*rng.random((2, 70, 4)))
    monitor.save(path)
    x, y = rng.random((2, 70, 4))
    assert Monitor.load(path).update(x, y).to_dict() == monitor.update(x, y).to_dict()
    rewrite(path, lambda manifest: manifest["test"].pop("bettor"))
    with pytest.raises(ValueError, match="unknown to this betjax: 'bettor'"):
        Monitor.load(path)


@pytest.mark.parametrize(
    "test",
    [
        auto(),
        columnwise(),
        neural(),
        neural(optimizer=optax.adamw, sigmoid=jnp.tanh),
        bj.kernel_mmd("oga", 2.0, kernel="laplace"),
        bj.kernel_mmd(kernel="linear"),
        bj.pool(bj.kolmogorov_smirnov(), bj.kolmogorov_smirnov(thresholds=[0, 1]), weights=[1, 3]),
    ],
)
def test_every_recipe_is_described_in_full(test):
    codec = Codec({})
    description = json.loads(json.dumps(codec.encode(test)))
    assert not codec.own_parts
    assert codec.encode(codec.decode(description)) == description


def own_network(activation=jnp.tanh, decay_steps=10_000):
    def init(key, example):
        return {"weights": jnp.full(example.shape, 0.1)}

    def apply(weights, point):
        return activation(point) @ weights["weights"]

    return neural((init, apply), optax.sgd(optax.cosine_decay_schedule(0.1, decay_steps)))


def test_the_users_own_network_must_be_given_again(path, rng):
    monitor = Monitor(own_network())
    monitor.update(*rng.normal(size=(2, 100, 3)))
    monitor.save(path)
    with pytest.raises(ValueError, match="pass it again"):
        Monitor.load(path)
    for other in (auto(), own_network(decay_steps=20_000), own_network(activation=jnp.cos)):
        with pytest.raises(ValueError, match="the test given differs"):
            Monitor.load(path, test=other)
    x, y = rng.normal(size=(2, 100, 3))
    assert Monitor.load(path, test=own_network()).update(x, y).to_dict() == monitor.update(x, y).to_dict()


def test_damage_anywhere_is_reported(saved, path):
    whole = path.read_bytes()
    cuts = [whole[:length] for length in (0, 10, len(whole) // 2, len(whole) - 1)]
    flips = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (200, whole.index(b"NUMPY", len(whole) // 2))
    ]
    for content in (*cuts, *flips, b"a,b\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            Monitor.load(path)
    with pytest.raises(FileNotFoundError):
        Monitor.load(path.with_name("absent"))


def test_a_newer_version_is_refused(saved, path):
    rewrite(path, lambda manifest: manifest.update(version=4))
    with pytest.raises(ValueError, match=r"version 4, .* version 3"):
        Monitor.load(path)


def test_a_file_that_expands_is_refused_before_it_is_read(saved, path):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as file, file.open("unused.npy", "w") as member:
        np.save(member, np.zeros(10**7, np.uint8))
    tracemalloc.start()
    with pytest.raises(ValueError, match="damaged"):
        Monitor.load(path)
    assert tracemalloc.get_traced_memory()[1] < 10**6
    tracemalloc.stop()


def test_the_folder_is_flushed_after_the_rename(saved, path, monkeypatch):
    flushed = []
    monkeypatch.setattr(
        os, "fsync", lambda file: flushed.append((os.fstat(file).st_ino, len([*path.parent.iterdir()])))
    )
    saved.save(path)
    assert flushed == [(path.stat().st_ino, 2), (path.parent.stat().st_ino, 1)]


def test_nothing_is_unpickled_or_imported(saved, path):
    rewrite(path, lambda manifest: manifest.update(test={"function": "this.s"}))
    with pytest.raises(ValueError, match="unknown to this betjax"):
        Monitor.load(path)
    assert "this" not in sys.modules
    np.savez(path.with_suffix(".npz"), **{"manifest.json": np.array([{}], object)})
    with pytest.raises(ValueError, match="damaged"):
        Monitor.load(path.with_suffix(".npz"))


def test_a_failed_save_leaves_the_old_checkpoint_and_no_litter(saved, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    before = path.read_bytes()
    saved.update(*batch(1))
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        saved.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_a_process_killed_in_the_middle_of_saving_leaves_a_checkpoint_that_loads(saved, path):
    code = """if True:
        import os, signal, sys, numpy
        from betjax.api.monitor import Monitor
        numpy.save = lambda file, array, **_: (file.write(bytes(99_999)), os.kill(os.getpid(), signal.SIGKILL))
        Monitor().save(sys.argv[1])
    """
    assert python(code, path).returncode == -signal.SIGKILL
    assert len(list(path.parent.glob("*.partial"))) == 1
    assert Monitor.load(path).result.to_dict() == saved.result.to_dict()


def test_saving_keeps_links_and_permissions(saved, path):
    assert path.stat().st_mode & 0o777 == 0o600
    link = path.with_name("latest")
    link.symlink_to(path)
    path.chmod(0o640)
    saved.update(*batch(1))
    saved.save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, Monitor.load(path).result.pairs) == (True, 0o640, 150)
