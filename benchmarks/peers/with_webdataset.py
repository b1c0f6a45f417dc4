"""WebDataset: tars of raw int16, which are read from front to back through a shuffle buffer.

Its guide reads a bucket through a pipe. `obstore` in its place starts no process for each shard.
"""

import io
import os
from pathlib import Path

import numpy as np
import obstore.store
import webdataset
from collate import clips_batch
from corpus import CLIPS_A_BATCH, SHARD_MEGABYTES, Corpus, in_bucket
from torch.utils.data import DataLoader

_BUFFER_CLIPS = 100
_stores = {}


def write(corpus: Corpus, folder: Path, layout: str) -> None:
    for size in SHARD_MEGABYTES:
        pattern = str(folder / f"{size}-%03d.tar")
        with webdataset.ShardWriter(pattern, maxsize=size << 20, verbose=0) as writer:
            for i in range(corpus.num_clips):
                ids = corpus.targets(i).astype(np.int32).tobytes()
                writer.write({"__key__": str(i), "pcm": corpus.pcm(i).tobytes(), "ids": ids})


def _whole(url: str, *_, **__) -> io.BytesIO:
    name, key = url.removeprefix("s3://").split("/", 1)
    if name not in _stores:
        _stores[name] = obstore.store.S3Store(name)
    return io.BytesIO(_stores[name].get(key).bytes())


def _piped(url: str) -> str:
    signed = '--aws-sigv4 aws:amz:$AWS_REGION:s3 -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"'
    address = url.replace("s3:/", os.environ["AWS_ENDPOINT_URL"])
    return f"pipe:curl -sf --noproxy '*' {signed} {address}"


def bucket(corpus: Corpus, folder: Path, epochs: int, megabytes: int, workers: int, reader: str):
    webdataset.gopen_schemes["s3"] = _whole
    urls = [f"{in_bucket(folder)}/{path.name}" for path in folder.glob(f"{megabytes}-*.tar")]
    urls = list(map(_piped, urls)) if reader == "curl" else urls
    clips = webdataset.WebDataset(urls, shardshuffle=len(urls), empty_check=False)
    clips = clips.shuffle(_BUFFER_CLIPS).to_tuple("pcm", "ids")
    return DataLoader(clips, CLIPS_A_BATCH, num_workers=workers, collate_fn=clips_batch)
