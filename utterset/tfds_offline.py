"""TensorFlow Datasets, without its look-ups in Google's cloud."""

from typing import Any


def import_tfds() -> Any:
    """The `tensorflow_datasets` module. No builder will then ask Google's bucket for a data set."""
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.utils import gcs_utils

    # There is no public switch. Some releases ask the bucket each time that a builder is made.
    gcs_utils._is_gcs_disabled = True
    return tfds
