import os
import secrets

import bucket_server
import pytest
from pyarrow import fs

from utterset.preparing import scan


class Bucket:
    """An empty folder of the server's bucket, reached through a proxy."""

    def __init__(self, port, monkeypatch):
        self.proxy, self.files = bucket_server.Proxy(port), bucket_server.client(port)
        self.key = f"{bucket_server.BUCKET}/{secrets.token_hex(4)}"
        self.address, self._monkeypatch = f"s3://{self.key}", monkeypatch
        self.sign_in()

    def sign_in(self, **keys):
        for name, value in bucket_server.environment(self.proxy.port, **keys).items():
            self._monkeypatch.setenv(name, value)

    def names(self, part=""):
        found = self.files.get_file_info(fs.FileSelector(self.key, True, True))
        names = (each.path.removeprefix(f"{self.key}/") for each in found if each.is_file)
        return sorted(name for name in names if part in name)

    def read(self, name):
        with self.files.open_input_file(f"{self.key}/{name}") as file:
            return file.read()

    def write(self, name, content):
        with self.files.open_output_stream(f"{self.key}/{name}", compression=None) as file:
            file.write(content)

    def copy_from(self, folder):
        """With another client than utterset's, which also makes an object for each folder."""
        fs.copy_files(str(folder), self.key, destination_filesystem=self.files)
        return self.address

    def fetched(self, ending):
        return sum(each.range_bytes for each in self.proxy.requests if each.path.endswith(ending))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if not bucket_server.WEED.exists():
        pytest.skip("there is no S3 server: run `make .peers/seaweedfs`")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with bucket_server.seaweed(tmp_path_factory.mktemp("seaweed")) as port:
            yield port


@pytest.fixture
def bucket(server, monkeypatch):
    for name in [name for name in os.environ if name.startswith("UTTERSET_BUCKET")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(scan, "_TASK_BYTES", 16 * scan._CLIP_WEIGHT)
    made = Bucket(server, monkeypatch)
    yield made
    made.proxy.close()
