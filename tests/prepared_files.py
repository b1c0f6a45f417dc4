"""Writes a small corpus, and runs commands on it as a user would."""

import io
import re
import shlex

import numpy as np
import soundfile


def wav(seconds=0.1, level=0.1):
    file = io.BytesIO()
    soundfile.write(file, np.full(round(16000 * seconds), level), 16000, format="WAV")
    return file.getvalue()


WAV = wav()


class Job:
    def __init__(self, cli, folder, problem, files, source="", encoding="utf-8"):
        for name, content in files.items():
            path = folder / "corpus" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        self._cli, self._flags = cli, [f"--problem={problem}", f"--data_dir={folder / 'data'}"]
        self._preparing = [f"--source={folder / 'corpus' / source}", "--workers=1"]

    def run(self, command, *flags, status=0):
        own = self._preparing if command == "prepare" else ()
        return self._cli(command, *self._flags, *own, *flags, status=status)

    def prepare(self, *flags):
        return self.run("prepare", "--json", *flags).json[0]

    def refusal(self, *flags):
        return self.run("prepare", *flags, status=1).err

    def follow_advice(self, *flags):
        """Runs prepare again with the flag that its error spells out."""
        [advice] = re.findall(r'--gin_param="[^"]*"', self.refusal(*flags))
        return self.prepare(*flags, *shlex.split(advice))

    def shown(self, feature=None):
        examples = self.run("show", "--split=all", "--limit=0", "--json").json
        return sorted(example[feature] for example in examples) if feature else examples
