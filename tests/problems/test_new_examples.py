"""`make_batch`, against the batches that the same examples give once they are prepared."""

import numpy as np
import pytest

from utterset import Batching, Problem, features

TEXTS = ["b", "ccc", "aa"]


class Echo(Problem):
    def features(self):
        return {"inputs": features.Text(), "targets": features.Text()}

    def read(self, corpus):
        return ({"split": "dev", "inputs": text, "targets": text * 2} for text in TEXTS)


@pytest.fixture
def echo(tmp_path):
    problem = Echo()
    problem.prepare(tmp_path, workers=1)
    return problem


def test_rows_keep_the_order_of_the_examples(echo):
    batch = echo.make_batch(TEXTS)
    assert batch["inputs_length"].tolist() == [2, 4, 3]
    assert batch["example_index"].tolist() == [0, 1, 2]


def test_inputs_alone_give_a_decoder_its_prompts(echo):
    made = echo.make_batch(TEXTS, batch_format="decoder_only")
    stored = next(echo.numpy_batches("infer", None, Batching(3), batch_format="decoder_only"))
    order = stored["example_index"].argsort()
    assert made.keys() == stored.keys()
    for name, values in stored.items():
        np.testing.assert_array_equal(made[name], values[order], name)


@pytest.mark.parametrize("batch_format", ["encoder_decoder", "ctc"])
def test_a_format_that_needs_targets_gets_empty_ones(echo, batch_format):
    batch = echo.make_batch(TEXTS, batch_format=batch_format)
    assert batch["targets_length"].tolist() == [0, 0, 0]
    np.testing.assert_array_equal(batch["inputs"], echo.make_batch(TEXTS)["inputs"])
