import numpy as np
import pytest
from batch_samples import assert_same
from hooked_problems import prepared, tone

from utterset import Batching, ConfigError, DataError, SpeechRecognitionProblem, registry
from utterset.features import Audio, Text

PAIRS = [
    {"inputs": "the cat", "targets": "le chat"},
    {"inputs": "a dog ran", "targets": "un chien"},
]


def in_order(plan):
    (batch,) = plan
    return {name: values[batch["example_index"].argsort()] for name, values in batch.items()}


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    for split in ("train", "dev"):
        rows = "".join(f"{pair['inputs']}\t{pair['targets']}\n" for pair in PAIRS)
        (folder / f"{split}.tsv").write_text("inputs\ttargets\n" + rows)
    registry.problem("text_to_text", approx_vocab_size=60).prepare(folder / "data", folder)
    return folder / "data"


@pytest.mark.parametrize("mode", ["eval", "infer"])
@pytest.mark.parametrize("batch_format", ["plain", "encoder_decoder", "decoder_only"])
@pytest.mark.parametrize("suffix", ["", "_rev"])
def test_new_text_gives_the_batch_that_prepared_text_does(data_dir, mode, batch_format, suffix):
    problem = registry.problem("text_to_text" + suffix)
    options = {"batch_format": batch_format, "hparams": {"max_input_seq_length": 4}}
    swapped = [{"inputs": pair["targets"], "targets": pair["inputs"]} for pair in PAIRS]
    made = problem.make_batch(swapped if suffix else PAIRS, data_dir, mode=mode, **options)
    assert_same(
        [made], [in_order(problem.batch_plan(mode, None, Batching(batch_size=2), **options))]
    )


@pytest.mark.parametrize("batch_format", ["plain", "encoder_decoder", "decoder_only"])
@pytest.mark.parametrize("suffix", ["", "_rev"])
def test_inputs_are_enough_for_inference(data_dir, batch_format, suffix):
    problem = registry.problem("text_to_text" + suffix)
    texts = [pair["targets" if suffix else "inputs"] for pair in PAIRS]
    made = problem.make_batch(texts, data_dir, batch_format=batch_format)
    whole = in_order(
        problem.batch_plan("infer", None, Batching(batch_size=2), batch_format=batch_format)
    )
    # A decoder-only model's prompt is the one row that there is.
    given = [name for name in made if name.startswith("inputs")] or list(made)
    assert_same(*([{name: batch[name] for name in given}] for batch in (made, whole)))


def test_new_audio_is_resampled_and_normalised_as_in_training_and_never_filtered(tmp_path):
    examples = [
        {"inputs": tone(1 + i, 8000), "sample_rate": 8000, "targets": "a"} for i in range(2)
    ]
    settings = {"audio_format": "log_mel", "mel_normalize": "global", "max_duration": 3}
    settings |= {"augmentor": {"gain": {"prob": 1}}}
    features = {"inputs": Audio(), "targets": Text()}
    problem = prepared(tmp_path, lambda: features, examples, SpeechRecognitionProblem, **settings)
    plan = problem.batch_plan("infer", None, Batching(batch_size=2), dataset_split="train")
    assert_same([problem.make_batch(examples)], [in_order(plan)])
    assert problem.make_batch([tone(4)], batch_format="ctc")["example_index"].tolist() == [0]
    with pytest.raises(DataError, match=r"examples\[1\]: .*no such audio file"):
        problem.make_batch([np.zeros(9, np.float32), "nowhere.wav"])


@pytest.mark.parametrize(
    "examples", ["the cat", [], PAIRS[0], [PAIRS[0], "the cat"], [{"text": "a"}]]
)
def test_what_is_no_list_of_like_examples_is_refused(data_dir, examples):
    with pytest.raises((ConfigError, DataError), match=r"make_batch|examples\[\d\]: .*has no"):
        registry.problem("text_to_text").make_batch(examples, data_dir)
