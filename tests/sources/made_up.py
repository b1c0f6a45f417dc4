"""Small corpora for the tests, and a reader's results sorted by kind."""

from dataclasses import dataclass

from hypothesis import strategies as st

from utterset.data.readers import CorpusReader, Request
from utterset.features import Text
from utterset.sources.choose import open_source
from utterset.sources.sample import Fault, Note, Sample


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


@dataclass
class Result:
    samples: list
    faults: list
    notes: str

    @property
    def splits(self):
        return {sample.id: sample.split for sample in self.samples}

    def field(self, name):
        return [sample.fields[name] for sample in self.samples]

    @property
    def content(self):
        """What must not depend on where or how the corpus is kept."""
        return [(sample.id, sample.split, sample.fields["targets"]) for sample in self.samples]


def read(reader, source, *arguments, scratch=None, **options):
    own = CorpusReader(lambda corpus: reader(corpus, *arguments, **options), "Made")
    request = Request("made", source, None, None, scratch, scratch, scratch)
    return _sorted(list(own.open(request, {"inputs": Text(), "targets": Text()}).read()))


SPEECH = {"inputs": "audio", "targets": "text"}
SOUNDS = {"inputs": "audio", "targets": "label"}
PAIRS = {"inputs": "text", "targets": "text"}
CLASSES = {"inputs": "text", "targets": "label"}
PROSE = {"targets": "text"}


def recognised(location, wanted=SPEECH, source=None, scratch=None):
    """What `--source` gives. The notes open with the name of the layout."""
    return _sorted(list(open_source(location, source, wanted, scratch).samples(wanted)))


def _sorted(items):
    result = Result(
        [item for item in items if isinstance(item, Sample)],
        [item for item in items if isinstance(item, Fault)],
        "\n".join(item.text for item in items if isinstance(item, Note)),
    )
    assert len(result.splits) == len(result.samples), "an id is used twice"
    assert all(fault.reason.endswith(".") for fault in result.faults)
    return result


_leaves = st.tuples(
    st.sampled_from(["NN", "PRP$", ",", "#", "-LRB-", "-NONE-"]),
    st.sampled_from(["cat", "café", "#", "*T*-1", "1\\/2", "10\xa0000"]),
)


def _phrases(children):
    labels = st.sampled_from(["S", "NP-SBJ-1", "PP=2", "ADVP|PRT"])
    return st.tuples(labels, st.lists(children, min_size=1, max_size=3))


nested_trees = _phrases(st.recursive(_leaves, _phrases, max_leaves=6))
"""(label, children) for a phrase, and (tag, word) for a leaf."""


def bracketed(tree, between=" "):
    label, content = tree
    if isinstance(content, str):
        return f"({label} {content})"
    return f"({label}{between}{between.join(bracketed(child, between) for child in content)})"
