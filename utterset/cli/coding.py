"""`encode` and `decode`."""

import json
import logging
import sys
from collections.abc import Callable
from dataclasses import replace

from absl import flags

from utterset import registry
from utterset.cli.command import Command, Context, define_encoding_flag
from utterset.encoders.aggregate import AggregateEncoder
from utterset.encoders.base import DESCRIPTION_FILE, Encoder
from utterset.encoders.transcript import TranscriptEncoder
from utterset.encoders.vocab_kind import encoder_name_for
from utterset.errors import (
    ConfigError,
    DataError,
    NotFoundError,
    UttersetError,
    harmless,
    suggestion,
)
from utterset.pipeline.preprocessing import Preprocessing
from utterset.registry import gin_names
from utterset.registry.plugins import expanded
from utterset.text_decoding import Decoded, checked_encoding, line_batches

_INPUT = "standard input"
_log = logging.getLogger(__name__)


def _define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string("feature", "targets", "The feature of --problem.", values)
    flags.DEFINE_string("vocab", None, "A vocabulary file, or a saved encoder's folder.", values)
    flags.DEFINE_string("encoder", None, "A registered name. Default: what --vocab is for.", values)
    define_encoding_flag(values, _INPUT)


def _define_encode_flags(values: flags.FlagValues) -> None:
    _define_flags(values)
    flags.DEFINE_string("lang", None, "The text's language, for an AggregateEncoder.", values)
    flags.DEFINE_bool("start_end", False, "Add the BOS and EOS that stored ids have.", values)


def _way(context: Context) -> TranscriptEncoder:
    given = context.flags
    if given.vocab or given.encoder:
        if given.problem:
            raise ConfigError("Pass --problem, or --vocab and --encoder, but not both.")
        if given["feature"].present:
            raise ConfigError("--feature chooses among the encoders of --problem. Leave it out.")
        return TranscriptEncoder(_from_file(given.vocab, given.encoder))
    if not context.problem_name:
        raise ConfigError("Name a vocabulary file with --vocab, or a problem with --problem.")
    problem = context.problem()
    features = problem._current_features(context.data_dir)
    ways = {name: way for name, feature in features.items() if (way := feature.transcript)}
    name = Preprocessing(problem._was_reversed, problem._was_copy).stored_name(given.feature)
    if name not in ways:
        offer = suggestion(name, ways)
        raise ConfigError(f"{context.problem_name} has no text feature {given.feature!r}. {offer}")
    return ways[name]


def _from_file(vocab: str | None, name: str | None) -> Encoder:
    arguments: list[str | None] = []
    if vocab:
        path = expanded(vocab)
        if (path / DESCRIPTION_FILE).is_file():
            saved = Encoder.load(path)
            if name and not isinstance(saved, registry.encoder(name)):
                raise ConfigError(
                    f"{vocab} is a saved {type(saved).__name__}. Leave out --encoder."
                )
            return saved
        if not path.exists():
            raise NotFoundError(f"There is no vocabulary file at {vocab}.")
        inside = (path / file for file in ("tokenizer.json", "vocab.json"))
        path = next((file for file in inside if file.is_file()), path)
        name, arguments = name or encoder_name_for(path), [str(path)]
        if name in ("byte", "text", "aggregate"):
            raise ConfigError(f"The {name} encoder reads no file. Leave out --vocab or --encoder.")
        if name == "class_label":
            arguments.insert(0, None)
    encoder: Encoder = gin_names.make(registry.encoder(str(name)), *arguments)
    if not encoder.is_trained:
        raise ConfigError(f"The {name} encoder needs a vocabulary. Name one with --vocab.")
    return encoder


def _filter(convert: Callable[[list[str]], list[str]], encoding: str | None) -> None:
    """Answers each line as it arrives. The lines before a bad one are still answered."""
    # Left open, a text that starts with NUL would be taken for UTF-16.
    text, done = Decoded(sys.stdin.buffer, _INPUT, checked_encoding(encoding or "utf-8")), 0
    for lines in line_batches(text.sound_pieces()):
        try:
            _answer(convert(lines))
        except (UttersetError, ValueError, LookupError):
            for number, line in enumerate(lines, done + 1):
                try:
                    _answer(convert([line]))
                except (UttersetError, ValueError, LookupError) as error:
                    raise DataError(f"{_INPUT}:{number}: {error}") from None
        done += len(lines)


def _answer(lines: list[str]) -> None:
    """A file or a pipe gets the text exactly."""
    text = "".join(f"{line}\n" for line in lines)
    print(harmless(text) if sys.stdout.isatty() else text, end="", flush=True)


def _encode(context: Context) -> None:
    given, way, losses = context.flags, _way(context), [0, 0]
    if given.lang and not isinstance(way.encoder, AggregateEncoder):
        raise ConfigError(f"A {type(way.encoder).__name__} has no languages. Leave out --lang.")
    way = replace(way, lang=given.lang or way.lang)
    if not given.start_end:
        way = replace(way, use_start_end_token=False)

    def convert(texts: list[str]) -> list[str]:
        batch = way.encode_arrays(texts)
        losses[:] = losses[0] + batch.unknown, losses[1] + batch.dropped
        ids, ends = batch.ids.tolist(), batch.lengths.cumsum().tolist()
        rows = (ids[start:end] for start, end in zip([0, *ends], ends, strict=False))
        return [json.dumps(row) if given.json else " ".join(map(str, row)) for row in rows]

    _filter(convert, given.encoding)
    if any(losses):
        _log.warning("Of the text's characters, %d were unknown and %d dropped.", *losses)


def _decode(context: Context) -> None:
    way = _way(context)

    def line(text: str) -> str:
        try:
            ids = [int(word) for word in text.strip().strip("[]").replace(",", " ").split()]
        except ValueError:
            raise DataError(f"{text[:60]!r} is not a row of ids, such as 12 7 1.") from None
        decoded = way.decode(ids)
        if context.flags.json:
            return json.dumps(decoded, ensure_ascii=False)
        return decoded.replace("\n", "\\n")

    _filter(lambda texts: [line(text) for text in texts], context.flags.encoding)


ENCODE = Command(
    "encode",
    "text to ids, a line at a time",
    "echo 'the cat' | utterset encode --vocab=vocab.subwords",
    _encode,
    _define_encode_flags,
)
DECODE = Command(
    "decode",
    "ids to text, a line at a time",
    "echo 12 7 1 | utterset decode --problem=speech_to_text --data_dir=data",
    _decode,
    _define_flags,
)
