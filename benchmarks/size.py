"""Opens synthetic stores that are far larger than the machine, and counts what that takes.

    python benchmarks/size.py

It needs Linux. One real shard stands for all the others, through hard links, so a few gigabytes of
disk are enough. The exit status is 1 if a figure misses its target.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from utterset import Batching, Mixture, Problem, features, registry
from utterset.pipeline.sharing import FOLDER_VARIABLE
from utterset.store.audio_packs import write_audio
from utterset.store.manifest import MANIFEST_FILE, Shard
from utterset.store.packs import MOST_MAPPED
from utterset.store.ragged import Ragged
from utterset.store.reader import Store
from utterset.store.writing import write_index, write_shard

ROWS, HOURS, MEMBERS = 100_000_000, 100_000, 1000
START_SECONDS_TARGET, PRIVATE_BYTES_TARGET = 1.0, 2.0
MAPS_TARGET, FILES_TARGET = MOST_MAPPED + 2 * MEMBERS, 16
BATCHINGS = {
    "max_tokens": ({}, Batching(max_tokens=4096, world_size=8)),
    "fixed_shapes": ({}, Batching(max_tokens=4096, world_size=8, fixed_shapes=8)),
    "some too long": ({}, Batching(max_tokens=256, world_size=8)),
    "packed": ({"packed_length": 1024}, Batching(batch_size=64, world_size=8)),
}


@registry.register_problem
class SizePairs(Problem):
    def features(self) -> Any:
        return {"inputs": features.Text("byte"), "targets": features.Text("byte")}

    def read(self, corpus: Any) -> Any:
        yield {"split": "train", "inputs": "a", "targets": "b"}


@registry.register_problem
class SizeSpeech(Problem):
    def features(self) -> Any:
        return {"inputs": features.Audio(), "targets": features.Text("byte")}

    def read(self, corpus: Any) -> Any:
        yield {"split": "train", "inputs": np.zeros(160, np.int16), "targets": "b"}


class Many(Mixture):
    members = [f"size_speech:{number}" for number in range(MEMBERS)]  # noqa: RUF012


def _small(problem: Problem, data_dir: Path) -> Store:
    folder = Path(problem.prepare(data_dir, workers=1)["folder"]).parent
    store = Store.open(folder)
    assert store
    return store


def _text(lengths: Any) -> Ragged:
    return Ragged.from_lengths(np.full(lengths.sum(), 7, np.uint8), lengths)


def _copies(store: Store, file: Any, count: int) -> list[Any]:
    copies = [replace(file, file=f"{number}-{file.file}") for number in range(count)]
    for copy in copies:
        (store.files / copy.file).hardlink_to(store.files / file.file)
    return copies


def _commit(store: Store, shards: list[Shard]) -> None:
    splits = {"train": shards}
    index = write_index(store.files, splits, store.manifest.columns)
    manifest = replace(store.manifest, splits=splits, index=index)
    (store.folder / MANIFEST_FILE).write_text(manifest.to_json())


def write_pairs(data_dir: Path, rows: int = 2_000_000) -> None:
    store, rng = _small(SizePairs(), data_dir), np.random.default_rng(0)
    columns = store.manifest.columns
    data = {name: _text(rng.lognormal(3.1, 0.6, rows).astype(np.int32) + 1) for name in columns}
    shard = write_shard(store.files / "large", list(map(str, range(rows))), data, columns)
    _commit(store, _copies(store, shard, ROWS // rows))


def write_speech(data_dir: Path, hours: float, clips: int = 640, files_a_shard: int = 100) -> None:
    """Files of 640 clips are as large as those that `prepare` writes for a vast corpus."""
    store, rng = _small(SizeSpeech(), data_dir), np.random.default_rng(0)
    columns, sizes = store.manifest.columns, rng.integers(4 * 16000, 20 * 16000, clips)
    silence = np.zeros(sizes.max(), np.int16)
    audio = write_audio(store.files / "a.audio", [silence[:n] for n in sizes], columns["inputs"])
    count = -int(-hours * 3600 * 16000 // (sizes.sum() * files_a_shard))
    ids = list(map(str, range(clips * files_a_shard)))
    data = {"targets": _text(np.tile(sizes // 1000, files_a_shard))}
    shard = write_shard(store.files / "large", ids, data, columns, audio={"inputs": audio})
    files = _copies(store, audio, count * files_a_shard)
    shards = _copies(store, shard, count)
    _commit(store, [replace(s, audio={"inputs": files[i::count]}) for i, s in enumerate(shards)])


def _used() -> dict[str, float]:
    status = Path("/proc/self/status").read_text()
    return {
        "seconds": time.perf_counter(),
        "private": int(status.split("RssAnon:")[1].split()[0]) * 1024,
        "maps": Path("/proc/self/maps").read_text().count(".store/"),
        "files": len(list(Path("/proc/self/fd").iterdir())),
    }


def _rank(job: str, data_dir: str, rank: str) -> None:
    """Prints what the first batch took, and the maps and files after many more."""
    before, steps = _used(), 3000
    if job in BATCHINGS:
        settings, batching = BATCHINGS[job]
        problem, batching, steps = SizePairs(**settings), replace(batching, rank=int(rank)), 0
    else:
        problem, batching = Many() if job == "members" else SizeSpeech(), Batching(batch_size=8)
    plan = problem.batch_plan("train", data_dir, batching)
    plan[0]
    first = _used()
    for step in range(steps):
        plan[step]
    now = _used() | {name: first[name] for name in ("seconds", "private")}
    print(json.dumps({name: now[name] - before[name] for name in now}))


def _measured(job: str, data_dir: Path, rank: int = 0) -> dict[str, float]:
    command = [sys.executable, __file__, job, str(data_dir), str(rank)]
    return dict(json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL)))


def main() -> int:
    met = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ[FOLDER_VARIABLE] = name
        write_pairs(folder / "pairs")
        for job in BATCHINGS:
            first, later = (_measured(job, folder / "pairs", rank) for rank in (0, 1))
            private = later["private"] / ROWS
            print(
                f"{ROWS:,} pairs, {job}: the first rank starts in {first['seconds']:.2f} s, and a "
                f"later one in {later['seconds']:.2f} s, with {private:.2f} private bytes a row"
            )
            met += [later["seconds"] < START_SECONDS_TARGET, private < PRIVATE_BYTES_TARGET]
        write_speech(folder / "hours", HOURS)
        write_speech(folder / "members/0", 20, clips=64, files_a_shard=10)
        for number in range(1, MEMBERS):
            (folder / f"members/{number}").symlink_to("0")
        for job, count in (("hours", HOURS), ("members", MEMBERS)):
            used = _measured(job, folder / job)
            print(
                f"{count:,} {job}: the first batch in {used['seconds']:.2f} s; after 3,000, "
                f"{used['maps']:,} more maps and {used['files']} more open files"
            )
            met += [used["maps"] <= MAPS_TARGET, used["files"] <= FILES_TARGET]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(_rank(*sys.argv[1:]) if sys.argv[1:] else main())
