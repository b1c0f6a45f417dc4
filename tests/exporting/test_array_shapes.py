from utterset import Problem, features

CODES = [[7, 900], [8, 31], [9, 5]]


class Codes(Problem):
    def features(self):
        return {
            "inputs": features.Array("int32", (None, 2)),
            "mel": features.Array(shape=(None, 3)),
        }

    def read(self, corpus):
        yield {"inputs": CODES, "mel": [[0.5, 1.5, 2.5]]}


def test_arrays_come_back_from_an_export_with_their_inner_axes(tmp_path):
    Codes().prepare(tmp_path / "data", workers=1)
    Codes().export(tmp_path / "out", tmp_path / "data")
    (example,) = Codes().examples("train", tmp_path / "out")
    assert (example["inputs"].tolist(), example["mel"].tolist()) == (CODES, [[0.5, 1.5, 2.5]])
