"""A store as a TensorFlow Datasets builder. Importing this imports TFDS."""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from utterset.audio.clip import to_float
from utterset.errors import ConfigError, MismatchError
from utterset.exporting.parts import Parts
from utterset.store.description import description_folder, write_description
from utterset.store.manifest import Column
from utterset.store.reader import Store
from utterset.store.table import Rows, read_rows
from utterset.tfds_offline import import_tfds

tfds = import_tfds()

ID, INDEX = "example_id", "example_index"


def tfds_name(stem: str) -> str:
    """TFDS allows only letters, digits and underscores, and starts with a letter."""
    name = re.sub(r"\W", "_", stem, flags=re.ASCII)
    return name if name[0].isalpha() else f"problem_{name}"


class StoreBuilder(tfds.core.dataset_builder.ShardBasedBuilder, skip_registration=True):  # type: ignore[call-arg,misc,name-defined]
    """Writes file by file. TFDS's usual builder would sort an ordered split in memory."""

    VERSION = tfds.core.Version("1.0.0")
    # TFDS looks beside a builder's code for checksums of downloads, through a package that it
    # does not depend on. There are no downloads.
    code_path = url_infos = None

    def __init__(
        self,
        store: Store,
        parts: Parts,
        stem: str,
        tfds_dir: Path | None,
        advance: Callable[[int], None] = lambda count: None,
    ) -> None:
        if taken := {ID, INDEX} & set(store.manifest.columns):
            raise ConfigError(f"{stem} has a feature {min(taken)}, a name that the export needs.")
        for role, shards in store.manifest.splits.items():
            if lacking := next((shard for shard in shards if shard.absent), None):
                raise ConfigError(
                    f"{stem} has no {lacking.absent[0]} in {lacking.split or role}, and all splits "
                    "of a TFDS data set have the same features. Export with --format=tfrecord."
                )
        self.name, self._stem = tfds_name(stem), stem
        self._store, self._parts, self._advance = store, parts, advance
        super().__init__(data_dir=tfds_dir)
        if self.info.metadata.get("utterset_store") != _digest(store):
            raise MismatchError(
                f"{self.data_dir} holds other examples than {store.folder} does now. Delete it, "
                "or choose another tfds_dir."
            )

    def _info(self) -> Any:
        columns = self._store.manifest.columns
        features = {name: self._feature(name, column) for name, column in columns.items()}
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"The utterset problem {self._store.manifest.problem}.",
            features=tfds.features.FeaturesDict(
                features | {ID: tfds.features.Text(), INDEX: np.int64}
            ),
            supervised_keys=("inputs", "targets") if {"inputs", "targets"} <= {*columns} else None,
            metadata=tfds.core.MetadataDict(utterset_store=_digest(self._store)),
        )

    def _feature(self, name: str, column: Column) -> Any:
        if column.kind == "audio":
            return tfds.features.Audio(
                shape=column.shape, dtype=np.float32, sample_rate=column.sample_rate
            )
        wide = any(self._store.split(split).features[name].needs_int64 for split in self._parts)
        types = {"int": np.int64 if wide else np.int32, "float": np.float32, "bytes": np.object_}
        return tfds.features.Tensor(shape=column.shape, dtype=types[column.kind])

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Any]]:
        return {
            split: [partial(self._examples, split, rows) for rows in parts]
            for split, parts in self._parts.items()
        }

    def _examples(self, split: str, rows: Rows) -> Iterator[tuple[int, dict[str, Any]]]:
        stored = self._store.split(split)
        types = {name: self.info.features[name].np_dtype for name in stored.features}
        for row, features in read_rows(stored, rows):
            example: dict[str, Any] = {ID: stored.id(row), INDEX: row}
            for name, values in features.items():
                column = stored.features[name].column
                values = to_float(values) if column.kind == "audio" else values
                values = values.reshape([-1 if n is None else n for n in column.shape])
                example[name] = values.astype(types[name], copy=False)
            yield row, example
            self._advance(1)

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        self._store.verify()
        super()._download_and_prepare(dl_manager, download_config)
        folder = Path(self.data_dir)
        files = {
            split: dict(zip((folder / n for n in info.filenames), info.shard_lengths, strict=True))
            for split, info in self.info.splits.items()
        }
        write_description(self._store, description_folder(folder, self._stem), files)


def _digest(store: Store) -> str:
    manifest = store.manifest
    facts = manifest.splits, [v.fingerprint for v in manifest.vocabularies.values()]
    return hashlib.sha256(ascii((facts, manifest.columns)).encode()).hexdigest()
