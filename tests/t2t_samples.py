"""What the tests of Tensor2Tensor's encoders share."""

import pickle

import pytest
from encoder_samples import json_lines
from hypothesis import strategies as st

from utterset.encoders.base import Encoder
from utterset.errors import UttersetError

# Any string at all, with much of what the escapes and the vocabulary file are made of.
TEXTS = st.text(
    st.sampled_from("\\_u;019 \n\r\0'\"<>the\ud800\u2028\ufeff\u0301")
    | st.characters(exclude_categories=())
)


def check_edge_cases(golden, name, make, count, differences=()):
    """Runs the golden corner cases of one encoder. `differences` maps a result to ours."""
    cases = json_lines(golden / "t2t" / "encoder_edge_cases.jsonl")
    cases = [case for case in cases if case["encoder"] == name]
    assert len(cases) == count
    for case in cases:
        settings, expected = case.get("options", {}), case["result"]
        stripping = {"strip_extraneous": True} if settings.pop("strip_extraneous", False) else {}
        method = getattr(make(**settings), case["op"])
        if isinstance(expected, dict):
            with pytest.raises(UttersetError) as raised:
                method(case["arg"])
            assert isinstance(raised.value, KeyError if "Key" in expected["error"] else ValueError)
        else:
            if stripping:
                expected = dict(differences).get(expected, expected)
            assert method(case["arg"], **stripping) == expected, case


def copies(encoder, folder):
    """The encoder after pickling, and after saving and loading, each with its fingerprint."""
    encoder.save(folder)
    made = [pickle.loads(pickle.dumps(encoder)), Encoder.load(folder)]
    for other in made:
        assert type(other) is type(encoder)
        assert other.fingerprint == encoder.fingerprint
    return made
