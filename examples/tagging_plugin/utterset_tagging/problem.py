import re

from utterset import Problem, encoders, features, registry
from utterset_tagging.feature import Spelling
from utterset_tagging.penn_tags import PENN_TAGS


@registry.register_problem
class PosTagging(Problem):
    """Words and tags from Penn trees, which each start a line. Every fifth is for dev."""

    def features(self):
        encoder = encoders.TokenTextEncoder(replace_oov="<unk>")
        words = features.Words(encoder, use_start_end_token=False)
        return {"inputs": words, "spelling": Spelling(), "targets": features.Tags(PENN_TAGS)}

    def read(self, corpus):
        for file in corpus.files:
            name = file.relative_to(corpus.root).as_posix()
            for n, tree in enumerate(re.split(r"\n(?=\()", corpus.text(file).strip()), 1):
                leaves = re.findall(r"\((?!-NONE-)([^\s()]+) ([^\s()]+)\)", tree)
                tags, words = [tag for tag, _ in leaves], [word for _, word in leaves]
                about = {"id": f"{name}:{n}", "split": "train" if n % 5 else "dev"}
                yield about | {"inputs": words, "spelling": words, "targets": tags}
