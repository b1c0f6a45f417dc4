"""Problems on `features` and `read`, which hold the examples that a test hands them."""

import numpy as np

from utterset import Problem


def problem_of(features, examples, base=Problem, **settings):
    """`features` makes the features anew, as a class's hook does."""

    class Given(base):
        def features(self):
            return features()

        def read(self, corpus):
            yield from examples

    return Given(**settings)


def prepared(folder, features, examples, base=Problem, **settings):
    problem = problem_of(features, examples, base, **settings)
    problem.prepare(folder, workers=1)
    return problem


def rows_of(batch, feature):
    """Each real row's values, without padding."""
    rows = zip(batch[feature], batch[f"{feature}_length"], batch["example_index"], strict=True)
    return [values[:length].tolist() for values, length, index in rows if index >= 0]


def tone(seconds, rate=16_000, level=0.25):
    return (level * np.sin(np.arange(int(seconds * rate)) * 2000 / rate)).astype(np.float32)
