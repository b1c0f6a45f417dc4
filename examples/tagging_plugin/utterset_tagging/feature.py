import numpy as np

from utterset import features, registry


@registry.register_feature
class Spelling(features.Feature):
    """The last `width` bytes of each word, whose ending says much of its part of speech."""

    dtype = "int32"
    vocab_size = 256

    def __init__(self, width=8):
        self.shape = (None, width)

    def encode(self, value):
        width = self.shape[1]
        return [list(word.encode()[-width:].rjust(width, b"\0")) for word in value]

    def decode(self, array):
        rows = array.astype(np.uint8)
        return [bytes(row[row > 0]).decode(errors="replace") for row in rows]
