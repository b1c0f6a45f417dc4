"""A real S3 server on this machine, behind a proxy that delays each request."""

import sys
from contextlib import ExitStack
from pathlib import Path

from corpus import in_bucket
from pyarrow import fs

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))
import bucket_server

DELAY_SECONDS = 0.03


class Bucket(ExitStack):
    def __init__(self, work: Path) -> None:
        super().__init__()
        port = self.enter_context(bucket_server.seaweed(work))
        self._files, self._proxy = (
            bucket_server.client(port),
            bucket_server.Proxy(port, DELAY_SECONDS),
        )
        self.callback(self._proxy.close)
        self.variables = bucket_server.environment(self._proxy.port) | {
            "AWS_ALLOW_HTTP": "true",
            "NO_PROXY": "127.0.0.1",
            "LITDATA_DISABLE_VERSION_CHECK": "1",
        }

    def upload(self, folder: Path) -> None:
        key = in_bucket(folder).removeprefix("s3://")
        fs.copy_files(str(folder), key, destination_filesystem=self._files)

    def audio_bytes(self) -> int:
        """Those that were asked for of utterset's audio files since the last call."""
        requests, self._proxy.requests = self._proxy.requests, []
        return sum(each.range_bytes for each in requests if each.path.endswith(".audio"))
