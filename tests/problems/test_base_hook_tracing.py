import tensorflow as tf

from utterset import Problem


def test_autograph_can_convert_the_base_preprocess_example():
    """Otherwise every override that calls `super()` gets a warning to report a bug."""
    assert callable(tf.autograph.to_graph(Problem.preprocess_example))
