"""Formats as a plug-in writes them, with public names alone."""

import pickle
from dataclasses import dataclass

import gin
import numpy as np
import pytest
from batch_samples import CallsBase, Letters, assert_same
from model_samples import facts_of, padded

from utterset import BatchFormat, Batching, ConfigError, DataError, Mixture, formats, registry
from utterset.formats.fitting import bind

pytestmark = pytest.mark.usefixtures("own_registry")


class XAndY(BatchFormat):
    def convert(self, batch):
        return {"x": batch["inputs"], "y": batch["targets"]}


@dataclass(frozen=True)
class Causal(BatchFormat):
    ignored: int = -100

    def joined_length(self, lengths, is_inference):
        return lengths["inputs"] + lengths["targets"]

    def convert(self, batch):
        widths = batch["inputs"].shape[1] + batch["targets"].shape[1]
        width = batch[formats.JOINED].shape[1] if formats.JOINED in batch else widths
        ids = np.full((len(batch["inputs"]), width), self.ignored)
        for row, (m, n) in enumerate(
            zip(batch["inputs_length"], batch["targets_length"], strict=True)
        ):
            ids[row, : m + n] = [*batch["inputs"][row, :m], *batch["targets"][row, :n]]
        return batch | {"ids": ids, "is_end": ids == self.info.ids("targets").eos_id}


class Hooked(CallsBase, Letters):
    pass


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for cls in Letters, Hooked:
        cls().prepare(folder, workers=1)
    return folder


def x_and_y(batches):
    return [{"x": batch["inputs"], "y": batch["targets"]} for batch in batches]


def registered(convert):
    return registry.register_format("mine")(type("Mine", (BatchFormat,), {"convert": convert}))


@pytest.mark.parametrize(
    ("problem", "options", "width"),
    [
        (Letters(), {"max_tokens": 60}, None),
        (Letters(), {"max_tokens": 60, "fixed_shapes": 2}, None),
        (Letters(), {"batch_size": 1, "rank": 1, "world_size": 2}, None),
        (Letters(packed_length=32), {"batch_size": 3}, 32),
        (Hooked(), {"batch_size": 3, "rank": 1, "world_size": 2}, None),
    ],
)
def test_it_works_with_every_way_of_batching(data_dir, problem, options, width):
    registry.register_format(XAndY)
    arguments = "train", data_dir, Batching(epochs=1, **options)
    due, plan = (
        x_and_y(problem.batch_plan(*arguments)),
        problem.batch_plan(*arguments, batch_format="x_and_y"),
    )
    assert_same(plan, due)
    assert_same(pickle.loads(pickle.dumps(plan)), due)
    dataset = plan.as_dataset()
    assert dataset.element_spec["x"].shape.as_list() == [None, width]
    assert_same(dataset.as_numpy_iterator(), due)


def test_it_serves_streams_mixtures_keras_gin_and_the_command(data_dir, cli):
    registry.register_format(XAndY)
    registry.register_format(Causal)
    registry.register_problem(Letters)
    mixture = Mixture(members=["letters", "letters_rev"])
    for make in Letters().stream, mixture.batch_plan:
        options = {"data_dir": data_dir, "batching": Batching(4, epochs=1)}
        run = make("train", batch_format=XAndY(), **options)
        assert_same(run, x_and_y(make("train", **options)))
        assert_same(run.as_dataset().as_numpy_iterator(), run)
    gin.parse_config("BatchFormat.default = 'keras'\nKerasFormat.inner = 'causal'")
    gin.parse_config("eval/Causal.ignored = -7")
    x, _, weights = Letters().batch_plan("eval", data_dir, Batching(11))[0]
    assert x["ids"].min() == -7 and weights.tolist() == [1] * 11
    flags = "--problem=letters", f"--data_dir={data_dir}", "--batch_format=x_and_y", "--json"
    assert list(cli("batches", *flags).json[0]["spec"]) == ["x", "y"]


def test_a_joined_row_is_budgeted_and_only_the_format_sees_its_entry(data_dir):
    registry.register_format(Causal)
    batching = Batching(max_tokens=64, epochs=1, fixed_shapes=3)
    plan = Letters().batch_plan("train", data_dir, batching, batch_format="causal")
    assert max(batch["ids"].size for batch in plan) <= 64
    assert sum(batch["is_end"].sum() for batch in plan) == 2 * Letters.count
    assert not any(formats.JOINED in name for name in plan[0])
    assert {b["ids"].shape for b in plan} == {b["ids"].shape for b in plan.blank_batches()}


def widened(values, width):
    return np.pad(values, [(0, 0), (0, width - values.shape[1])])


@pytest.mark.parametrize(
    ("entry", "shape"),
    [
        (lambda b: widened(b["inputs"], 100), (100,)),
        (lambda b: widened(b["inputs"], -(-b["inputs"].shape[1] // 128) * 128), (None,)),
        (lambda b: widened(b["audio"], -(-b["audio"].shape[1] // 16000) * 16000), (None,)),
        (lambda b: b["inputs"][:, :448], (None,)),
        (lambda b: b["inputs"][:, : b["inputs_length"].max() + 1], (None,)),
        (lambda b: np.stack([b["inputs"]] * 3, axis=-1), (None, 3)),
        (lambda b: b["inputs"][:, :, None] == b["inputs"][:, None], (None, None)),
        (lambda b: np.stack([b["inputs"] * b["scores"]] * 2, axis=-1), (None, 2)),
        (lambda b: np.eye(len(b["inputs"])), (None,)),
        (lambda b: b["inputs"].reshape(1, -1), (None,)),
    ],
)
def test_the_spec_tells_fixed_axes_from_those_that_vary(entry, shape):
    registered(lambda _, batch: {"x": entry(batch)})
    floats = {"audio": np.ones(9, np.float32), "scores": np.ones(2, np.float32)}
    batch = padded([{"inputs": [4, 5]} | floats], fillers=1)
    formatter = bind("mine", facts_of(batch, {}))
    assert formatter.spec["x"] == (formatter(batch)["x"].dtype, shape)


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (
            lambda _, b: {"x": b["text"]},
            "needs the entry 'text', but .* only inputs, targets",
        ),
        (lambda _, b: (b["inputs"],), "must return a dict.*gave tuple.*nest"),
        (lambda _, b: None, "must return a dict.*NoneType"),
        (lambda _, b: {"x": b["inputs"].tolist()}, "'x' as list, but it must be a NumPy array"),
        (lambda _, b: {"x": np.array(3)}, "'x' with no axis"),
        (lambda _, b: {"x": np.array(["a"])}, "numbers, or bytes with dtype=object"),
        (lambda _, b: {"x": b["inputs"].nothing}, "failed on the blank batches.*AttributeError"),
    ],
)
def test_a_mistake_is_named_before_any_batch(data_dir, convert, message):
    registered(convert)
    with pytest.raises(ConfigError, match=rf"'mine' \(Mine\).*{message}"):
        Letters().batch_plan("train", data_dir, batch_format="mine")


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (
            lambda _, b: {"x": b["inputs"] * (0.5 if b["inputs"].any() else 1)},
            "x as float64.*int32",
        ),
        (lambda _, b: {"y" if b["inputs"].any() else "x": b["inputs"]}, "entries y, where.* x"),
        (lambda _, b: {"x": np.zeros(9)[b["inputs"]]}, "failed on .*IndexError"),
    ],
)
def test_a_mistake_in_a_real_batch_names_its_examples(data_dir, convert, message):
    registered(convert)
    index = Letters().batch_plan("eval", data_dir, Batching(1))[2]["example_index"][0]
    plan = Letters().batch_plan("eval", data_dir, Batching(1), batch_format="mine")
    with pytest.raises(DataError, match=rf"'mine' \(Mine\).*{message}") as caught:
        plan[2]
    assert f"example_index {index}" in str(caught.value)


@pytest.mark.parametrize("name", ["encoder_decoder", "decoder_only", "ctc", "keras"])
def test_a_further_entry_passes_through(name):
    batch = padded([{"inputs": [4], "targets": [5]}], fillers=1) | {"speaker": np.int32([7, 0])}
    out = bind(name, facts_of(batch, {}))(batch)
    assert (out[0] if name == "keras" else out)["speaker"].tolist() == [7, 0]


@pytest.mark.parametrize("base", [BatchFormat, formats.DecoderOnlyFormat])
def test_a_subclass_from_the_first_release_keeps_its_own_names(data_dir, base, caplog):
    class Released(base):
        info = spec = "mine"

        def convert(self, ids, device):
            return ids.to(device)

        def check(self, model):
            return model

    options = {"loss_on_inputs": True} if base is not BatchFormat else {}
    own, due = (
        Letters().batch_plan("eval", data_dir, batch_format=cls(**options))
        for cls in (Released, base)
    )
    assert_same(own, due)
    assert caplog.text.count("its own convert is not called") == 1


def test_a_registered_subclass_builds_on_a_built_in(data_dir):
    @registry.register_format
    class Labelled(formats.EncoderDecoderFormat):
        def convert(self, batch):
            out = super().convert(batch)
            return {"labels": np.where(out["loss_weights"] > 0, out["targets"], -100)}

    (plain,) = Letters().batch_plan("eval", data_dir, Batching(11))
    (batch,) = Letters().batch_plan("eval", data_dir, Batching(11), batch_format="labelled")
    assert (batch["labels"] != -100).sum(1).tolist() == plain["targets_length"].tolist()
