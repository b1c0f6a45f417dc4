"""What becomes of examples that cannot be read."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from utterset.errors import DataError
from utterset.sources.sample import Fault

SKIPPED_FILE = "skipped.jsonl"


@dataclass
class Faults:
    """Stops at the first, or with `skip` collects them."""

    skip: bool
    describe: Callable[[str], str] = str
    """Rewrites a message, so that it names an archive's member and not its unpacked copy."""
    id_setting: str = ""
    """The gin name that chooses the source's column of ids, if it has one."""
    skipped: list[Fault] = field(default_factory=list)

    def add(self, fault: Fault) -> None:
        fault = Fault(self.describe(fault.place), self.describe(fault.reason), fault.id)
        if not self.skip:
            raise DataError(f"{fault.place}: {fault.reason} Fix it, or pass --on_error=skip.")
        self.skipped.append(fault)

    def add_repeat(self, place: str, name: str, earlier: str) -> None:
        reason = f"{earlier} has the id {name} too."
        if self.id_setting:
            flag = f"--gin_param=\"{self.id_setting} = ''\""
            reason += f" If they are different examples, pass {flag} to have ids made for them."
        self.add(Fault(place, reason, name))

    def notes(self) -> list[str]:
        """What was skipped is often one kind of fault, which a setting would mend."""
        return [f"The first that was skipped is {f.place}: {f.reason}" for f in self.skipped[:1]]

    def write(self, folder: Path) -> None:
        if self.skipped:
            lines = (json.dumps(asdict(fault)) + "\n" for fault in self.skipped)
            (folder / SKIPPED_FILE).write_text("".join(lines), encoding="utf-8")
