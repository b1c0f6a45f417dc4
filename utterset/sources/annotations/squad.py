"""SQuAD's JSON: articles of paragraphs, with questions whose answers are parts of them."""

import json
import reprlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from utterset.errors import DataError
from utterset.sources.sample import Fault

_KINDS = {list: "a list", str: "a string", int: "a whole number"}


class Question(NamedTuple):
    place: str
    """The file and the path in it, since such a file is often one line."""
    id: str
    title: str
    context: str
    question: str
    answers: list[str]
    """Each is right. There are none in a hidden test set, or if the context holds no answer."""
    starts: list[int]
    """Where each answer starts in the context, in code points."""
    fault: Fault | None


def read_squad(text: str, place: str, *, strict: bool = True) -> Iterator[Question]:
    """Yields the questions of a file in SQuAD's JSON.

    Each has `place`, `id`, `title`, `context`, `question`, and the lists `answers` and `starts`.
    A file of another shape, or an id that is used twice, is a `DataError`.

        for each in read_squad(corpus.text(path), corpus.place(path)):
            print(each.question, each.answers)

    Args:
        text: All of the file.
        place: The file's name, for messages.
        strict: If false, an answer that is not at its start is no error. Its question has a
            `fault`, which a problem's `read` can yield.
    """
    seen: dict[str, str] = {}
    for at, article in _items(parsed(text, place), "data", f"{place}: "):
        for within, paragraph in _items(article, "paragraphs", f"{at}."):
            title = str(article.get("title") or "")
            context = _get(paragraph, "context", f"{within}.", str)
            for here, asked in _items(paragraph, "qas", f"{within}."):
                question = _question(asked, here, title, context)
                if seen.setdefault(question.id, here) != here:
                    raise DataError(f"{here}: its id {question.id} is {seen[question.id]}'s too.")
                if strict and question.fault:
                    raise DataError(f"{here}: {question.fault.reason}")
                yield question


def parsed(text: str, place: str, **options: Any) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff"), **options)
    except json.JSONDecodeError as error:
        raise DataError(
            f"{place}:{error.lineno}: this is not one JSON value: {error.msg} "
            f"(column {error.colno})."
        ) from None
    except RecursionError:
        raise DataError(f"{place}: this JSON is nested too deeply.") from None


def _question(asked: Any, place: str, title: str, context: str) -> Question:
    name = str(_get(asked, "id", f"{place}.", str, int))
    question = _get(asked, "question", f"{place}.", str)
    given = list(_items(asked, "answers", f"{place}.")) if "answers" in asked else []
    answers = [_get(answer, "text", f"{at}.", str) for at, answer in given]
    starts = [_get(answer, "answer_start", f"{at}.", int) for at, answer in given]
    fault = None
    for answer, start in zip(answers, starts, strict=True):
        found = context[start : start + len(answer)] if start >= 0 else ""
        if found != answer and not fault:
            reason = (
                f"its answer {answer!r} has the answer_start {start}, where the context has "
                f"{found!r}. Count in code points, from 0."
            )
            fault = Fault(place, reason, name)
    return Question(place, name, title, context, question, answers, starts, fault)


def _items(parent: Any, key: str, start: str) -> Iterator[tuple[str, Any]]:
    for number, item in enumerate(_get(parent, key, start, list)):
        yield f"{start}{key}[{number}]", item


def _get(parent: Any, key: str, start: str, *kinds: type) -> Any:
    value = parent.get(key) if isinstance(parent, dict) else None
    if type(value) not in kinds:
        found = "missing" if value is None else reprlib.repr(value)
        raise DataError(f"{start}{key} is {found}. In SQuAD's JSON it is {_KINDS[kinds[0]]}.")
    return value
