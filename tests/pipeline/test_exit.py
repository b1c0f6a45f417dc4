import subprocess
import sys

# A library that keeps modules alive, as PyTorch does, has them emptied before the iterators end.
LIVE = """
import sys
from utterset import Batching, audio, registry
from utterset.demo import demo_speech
from utterset.pipeline import lookahead

lookahead.usable_cores = lambda: 2
problem = registry.problem("speech_to_text", augmentor=[(1, audio.GainPerturbation())])
problem.prepare(sys.argv[1], demo_speech(), workers=1)
batching = Batching(batch_size=2)
stream = problem.stream("train", demo_speech(), batching)
plan = problem.batch_plan("train", None, batching)
kinds = [plan, plan.as_dataset(), stream, stream.as_dataset(), problem.dataset("train")]
live = [iter(kind) for kind in kinds]
for iterator in live:
    next(iterator)
sys.modules_kept = list(sys.modules.values())
print("the end", file=sys.stderr)
"""


def test_a_script_that_ends_with_live_iterators_exits_quietly(tmp_path):
    command = [sys.executable, "-c", LIVE, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0 and done.stderr.endswith("the end\n"), done.stderr
