"""litdata: chunks of raw int16, which it downloads ahead into a cache on disk."""

import tempfile
from pathlib import Path

import litdata
import numpy as np
from collate import clips_batch
from corpus import CLIPS_A_BATCH, SHARD_MEGABYTES, Corpus, in_bucket
from litdata.streaming import Cache, downloader
from torch.utils.data import DataLoader

# It has no setting for a server without TLS.
downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True


def write(corpus: Corpus, folder: Path, layout: str) -> None:
    for size in SHARD_MEGABYTES:
        (folder / str(size)).mkdir()
        cache = Cache(str(folder / str(size)), chunk_bytes=size << 20)
        for i in range(corpus.num_clips):
            cache[i] = corpus.pcm(i).tobytes(), corpus.targets(i).astype(np.int32).tobytes()
        cache.done()
        cache.merge()


def bucket(corpus: Corpus, folder: Path, epochs: int, megabytes: int, workers: int, ahead: int):
    with tempfile.TemporaryDirectory() as cache:
        address = f"{in_bucket(folder)}/{megabytes}"
        clips = litdata.StreamingDataset(
            address, cache_dir=cache, shuffle=True, drop_last=False, max_pre_download=ahead
        )
        yield from DataLoader(clips, CLIPS_A_BATCH, num_workers=workers, collate_fn=clips_batch)
