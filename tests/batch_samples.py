"""Splits in memory and small problems, whose every value tells where it came from."""

import numpy as np

from utterset import Text2TextProblem
from utterset.encoders import Encoder
from utterset.features import Text
from utterset.pipeline.preprocessing import Preprocessing
from utterset.pipeline.view import View
from utterset.store.manifest import Column
from utterset.store.ragged import Ragged
from utterset.store.table import Fetched, Located, Parts

EOS, BOS = 1, 2


class Marks(Encoder):
    def __init__(self, **special):
        self._special = special

    special_ids = property(lambda self: self._special)


def framed(pad_id=0, bos=False):
    """A feature whose rows end in EOS."""
    return Text(Marks(pad=pad_id, bos=BOS, eos=EOS), use_start_end_token=bos or None)


class MemorySplit:
    def __init__(self, rows, columns=None, shards=1):
        self.count = len(next(iter(rows.values())))
        self.starts = np.linspace(0, self.count, min(shards, self.count) + 1).astype(np.int64)
        self.features, self.parts, self.decodes = {}, {}, False
        for name, values in rows.items():
            column = (columns or {}).get(name, Column("int"))
            arrays = [np.asarray(row, np.int32 if column.kind == "int" else None) for row in values]
            cuts = zip(self.starts, self.starts[1:], strict=False)
            parts = [Ragged.from_rows(arrays[a:b], column) for a, b in cuts]
            self.parts[name] = Parts(parts)
            self.features[name] = self.parts[name].sizes(column)

    def __len__(self):
        return self.count

    def locate(self, rows):
        shards = self.starts.searchsorted(rows, side="right") - 1
        return shards, rows - self.starts[shards]

    def fetch(self, rows):
        where = self.locate(rows)
        lengths = {name: feature.lengths[rows] for name, feature in self.features.items()}
        return Fetched({n: Located(lengths[n], self.parts[n], *where) for n in lengths})

    def id(self, row):
        return f"row{row}"


def ids(example, length, side=0):
    """`length` ids, the last of them EOS."""
    return [*(1000 * (2 * example + side) + 10 + step for step in range(length - 1)), EOS]


def text_view(inputs, targets=None, steps=None, shortening=None, pad_id=0, shards=1):
    """From the lengths of the examples."""
    sides = {"inputs": inputs} | ({} if targets is None else {"targets": targets})
    rows = {
        name: [ids(example, length, side) for example, length in enumerate(lengths)]
        for side, (name, lengths) in enumerate(sides.items())
    }
    features, transforms = dict.fromkeys(rows, framed(pad_id)), [shortening] if shortening else []
    return View(MemorySplit(rows, shards=shards), features, steps or Preprocessing(), transforms)


def examples_of(batch):
    """Each real example of a batch, packed or not: its index, and its features as lists."""
    names = [name for name in batch if f"{name}_length" in batch]
    found = []
    for row, index in enumerate(batch["example_index"].tolist()):
        if isinstance(index, list):
            for segment, number in enumerate(index, 1):
                values = {
                    name: batch[name][row][batch[f"{name}_segmentation"][row] == segment].tolist()
                    for name in names
                }
                found.append((number, values))
        else:
            ends = {name: batch[f"{name}_length"][row] for name in names}
            found.append((index, {name: batch[name][row][: ends[name]].tolist() for name in names}))
    return [(index, values) for index, values in found if index >= 0]


def assert_same(ones, others):
    ones, others = list(ones), list(others)
    assert len(ones) == len(others) > 0
    for one, other in zip(ones, others, strict=True):
        assert sorted(one) == sorted(other)
        for name in one:
            np.testing.assert_array_equal(one[name], other[name], err_msg=name, strict=True)


class Letters(Text2TextProblem):
    """Forty pairs of many lengths for training, and eleven for evaluation."""

    vocab_type = "character"
    is_generate_per_split = True
    count, letter = 40, "a"

    def generate_samples(self, data_dir, tmp_dir, dataset_split):
        for n in range(self.count if dataset_split == "train" else 11):
            yield {"inputs": f"{n}{self.letter * (n * 7 % 23)}", "targets": "uvwxyz"[: 1 + n % 6]}


class CallsBase:
    """Before a problem among a class's bases, it sends every example through TensorFlow."""

    def preprocess_example(self, example, mode, hparams):
        return super().preprocess_example(example, mode, hparams)
