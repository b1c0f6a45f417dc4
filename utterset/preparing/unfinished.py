"""Where finished tasks wait for the others: beside the generations, each in a folder of its own.

Those folders outlive a run that is killed or fails, until one succeeds.
"""

import json
import platform
import secrets
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from utterset.buckets import objects
from utterset.buckets.addresses import address_of, stand_in
from utterset.preparing.build import Outcome
from utterset.store import remote
from utterset.store.manifest import Column, Shard
from utterset.store.reader import open_split
from utterset.store.transaction import begin_sync, sync
from utterset.store.uploading import upload_files

UNFINISHED = "unfinished"
_OUTCOME = "outcome.json"


def unfinished_of(store_folder: Path) -> "Unfinished":
    folder = store_folder / UNFINISHED
    return InBucket(folder, address) if (address := address_of(folder)) else Unfinished(folder)


def forget_unfinished(store_folder: Path) -> None:
    """In a bucket, the commit does so."""
    shutil.rmtree(store_folder / UNFINISHED, ignore_errors=True)


class Unfinished:
    """A task's name stands for all that shaped it. Workers call `draft` and `keep`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._host = folder, platform.node()

    @contextmanager
    def draft(self) -> Iterator[Path]:
        # A worker that was given up for lost may still be writing, so each try has its own folder.
        draft = self._drafts() / f"draft-{secrets.token_hex(6)}"
        draft.mkdir(parents=True)
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _drafts(self) -> Path:
        return self._folder

    def keep(self, draft: Path, name: str, outcome: Outcome) -> None:
        files = [draft / file.file for file in outcome.shard.files] if outcome.shard else []
        if platform.node() != self._host:
            for path in files:
                sync(path)  # The commit can do so only for what its own machine wrote.
        else:
            for path in files[1:]:  # The first is yet to be merged with others.
                begin_sync(path)
        _write(outcome, draft)
        try:
            draft.rename(self._folder / name)
        except OSError:
            if not (self._folder / name).exists():
                raise

    def finished(self, names: Sequence[str], columns: Mapping[str, Column]) -> dict[str, Outcome]:
        """Those that an earlier run left whole. All else is deleted."""
        done = {}
        for name in names:
            with suppress(OSError, ValueError):
                outcome = _read(self._folder / name)
                if outcome.shard:
                    open_split(self._folder / name, [outcome.shard], columns).verify()
                done[name] = outcome
        for path in self._folder.glob("*"):
            if path.name not in done:
                shutil.rmtree(path, ignore_errors=True)
        return done

    def move(self, shards: Mapping[str, Shard], generation: Path) -> None:
        for name, shard in shards.items():
            for file in shard.files:
                source, target = self._folder / name / file.file, generation / file.file
                try:
                    target.hardlink_to(source)
                except OSError:
                    # Some file systems have no hard links. Moving gives up only a later resuming.
                    source.rename(target)


class InBucket(Unfinished):
    """Each worker uploads its own audio, so no machine needs room for all of it."""

    def __init__(self, folder: Path, address: str) -> None:
        super().__init__(folder)
        self._address = address

    def _drafts(self) -> Path:
        return stand_in(self._address)  # On the worker's own machine.

    def keep(self, draft: Path, name: str, outcome: Outcome) -> None:
        upload_files(draft, list(draft.iterdir()), f"{self._address}/{name}")
        upload_files(draft, _write(outcome, draft), f"{self._address}/{name}")

    def finished(self, names: Sequence[str], columns: Mapping[str, Column]) -> dict[str, Outcome]:
        sizes, done = remote.sizes(self._folder), {}
        names = [name for name in names if f"{name}/{_OUTCOME}" in sizes]
        remote.fetch([self._folder / name / _OUTCOME for name in names])
        for name in names:
            outcome = _read(self._folder / name)
            files = outcome.shard.files if outcome.shard else ()
            if all(sizes.get(f"{name}/{file.file}") == file.size_bytes for file in files):
                done[name] = outcome
        return done

    def move(self, shards: Mapping[str, Shard], generation: Path) -> None:
        """Only what is to be merged comes here. The bucket will copy the audio by itself."""
        objects.download(
            {generation / s.file: f"{self._address}/{name}/{s.file}" for name, s in shards.items()}
        )
        for name, shard in shards.items():
            for file in shard.files[1:]:
                remote.point(generation / file.file, f"{self._address}/{name}/{file.file}")


def _write(outcome: Outcome, folder: Path) -> list[Path]:
    # A fault may be gone by the next run, so its task is not one to go on from.
    if outcome.faults:
        return []
    counts = [[*name, int(count)] for name, count in outcome.counts.items()]
    facts = {"shard": outcome.shard and asdict(outcome.shard), "counts": counts}
    (folder / _OUTCOME).write_text(json.dumps(facts), encoding="utf-8")
    return [folder / _OUTCOME]


def _read(folder: Path) -> Outcome:
    facts = json.loads((folder / _OUTCOME).read_bytes())
    shard = facts["shard"] and Shard.from_json(facts["shard"])
    return Outcome(shard, Counter({(a, b): count for a, b, count in facts["counts"]}), [])
