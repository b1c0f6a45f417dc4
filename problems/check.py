"""Checks a problem's prepared data, or that of each member of a mixture."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from utterset.audio.log_mel import LogMel
from utterset.checking.findings import CheckReport, Finding
from utterset.checking.subject import Meaning, whole_splits
from utterset.checking.survey import Survey
from utterset.encoders.text_encoder import ClassLabelEncoder
from utterset.errors import ConfigError, DataError, NotFoundError, need_extra
from utterset.modalities import ModalityType
from utterset.pipeline import budget
from utterset.pipeline.batching import Batching
from utterset.pipeline.preprocessing import Preprocessing
from utterset.preparing.faults import SKIPPED_FILE
from utterset.preparing.labels import label_names
from utterset.preparing.losses import quiet
from utterset.problems import loading, vocabularies
from utterset.problems.hparams import vocab_size_of
from utterset.problems.prepared import PathLike, absolute
from utterset.problems.references import TREE_SPACES, reads_as_text
from utterset.sources.corpus import counted
from utterset.store.manifest import NewerFormatError
from utterset.store.reader import Store

if TYPE_CHECKING:
    from utterset.problems.problem import Problem

ASSUMED_STRIDE = 4
"""A Conformer's: 40 ms."""
MUCH_PADDING = 0.3

_PADDING_STEPS = 1000


def check(
    problem: "Problem",
    data_dir: PathLike | None,
    batching: Batching | None,
    ctc_stride: int | None,
    html: PathLike | None,
) -> CheckReport:
    """Reads all the data. `ctc_stride` is a model's subsampling, of 10 ms frames or of ids."""
    if ctc_stride is not None and (type(ctc_stride) is not int or ctc_stride < 1):
        raise ConfigError(f"ctc_stride must be a whole number above 0, not {ctc_stride!r}.")
    if batching is not None and not isinstance(batching, Batching):
        raise ConfigError(f"Pass a Batching, such as Batching(batch_size=8), not {batching!r}.")
    if html is not None:
        # Said now, and not after an hour of reading.
        for module in ("jinja2", "matplotlib"):
            need_extra(module, "report", "The HTML page")
        if absolute(html).is_dir():
            raise ConfigError(f"{absolute(html)} is a folder. Name a file for the page.")
    surveys = {
        label: _survey(member, folder, batching, ctc_stride)
        for label, member, folder in loading.members(problem, data_dir)
    }
    report = surveys[""].report() if "" in surveys else _merged(problem.name, surveys)
    if html is not None:
        from utterset.checking.page import write_page

        write_page(absolute(html), report, surveys)
    return report


def _survey(
    problem: "Problem", data_dir: PathLike | None, batching: Batching | None, stride: int | None
) -> Survey:
    survey, prepared = Survey(problem.name), problem._prepared
    prepared.use(data_dir)
    prepared.need_data_dir()
    # The files are judged as they are now, whatever this object read before.
    prepared.store = None
    prepared.forget()
    try:
        store = prepared.retrying(lambda: loading.checked_store(problem))
    except (DataError, NotFoundError) as error:
        is_absent = isinstance(error, NotFoundError) and prepared.store is None
        if is_absent or isinstance(error, NewerFormatError):
            raise
        survey.findings.append(Finding("damaged_store", "serious", str(error), count=0))
        survey.not_checked.append("Everything else: the data cannot be opened.")
        return survey
    splits, damaged = whole_splits(store)
    hparams = problem.get_hparams()
    survey.meaning = _meaning(problem, store, hparams)
    survey.findings += damaged
    survey.examine(splits)
    _ctc(survey, problem, store, hparams, stride)
    if damaged:
        survey.not_checked.append("The examples in damaged shards, and padding.")
    else:
        _batches(survey, problem, batching)
    if skipped := store.manifest.summary.get("skipped"):
        listed = store.files / SKIPPED_FILE
        message = f"prepare skipped {counted(skipped, 'example')}, listed in {listed}."
        survey.findings.append(Finding("skipped_examples", "warning", message, count=skipped))
    return survey


def _meaning(problem: "Problem", store: Store, hparams: Any) -> Meaning:
    columns, encoders = store.manifest.columns, problem._prepared.encoders()
    stored_name = Preprocessing(problem._was_reversed, problem._was_copy).stored_name
    modalities = {stored_name(name): str(value) for name, value in hparams.modality.items()}
    stated = {stored_name(name): size for name, size in hparams.vocab_size.items()}
    ways, sizes, labels = {}, {}, set()
    for name, column in columns.items():
        encoder = encoders.get(name)
        if column.kind != "int":
            continue
        if known := [size for size in (stated.get(name), vocab_size_of(encoder)) if size]:
            sizes[name] = min(known)
        if reads_as_text(problem, encoder):
            ways[name] = vocabularies.transcript(problem, name, encoder)
        is_class = isinstance(encoder, ClassLabelEncoder) or "label" in modalities.get(name, "")
        if is_class or not column.is_ragged:
            labels.add(name)
    space = hparams.input_space_id if problem._was_reversed else hparams.target_space_id
    trees = space in TREE_SPACES and {"inputs", "targets"} <= set(ways)
    question = stored_name("inputs") if "inputs" in columns else "targets"
    # Trees are not compared, so the words stand for them whichever way the problem goes.
    question = "inputs" if trees else question
    names = label_names({name: encoders.get(name) for name in labels})
    return Meaning(ways, sizes, frozenset(labels), trees, question, names)


def _ctc(
    survey: Survey, problem: "Problem", store: Store, hparams: Any, stride: int | None
) -> None:
    is_forward = not problem._was_reversed and not problem._was_copy
    if stride is None and hparams.modality.get("targets") != ModalityType.CTC_SYMBOL:
        if survey.has_transcribed_audio and is_forward:
            survey.not_checked.append("CTC: pass --ctc_stride, the model's subsampling.")
        return
    inputs = store.manifest.columns.get("inputs")
    has_text = "targets" in survey.meaning.transcripts.keys() - survey.meaning.labels
    if inputs is None or not has_text or not is_forward:
        survey.not_checked.append("CTC: it needs inputs, and text as the targets.")
    elif inputs.sample_rate:
        frames = LogMel(inputs.sample_rate, getattr(problem, "mel_preset", "kaldi"), 1).lengths
        survey.examine_ctc(frames, stride or ASSUMED_STRIDE, stride is None)
    else:
        survey.examine_ctc(lambda lengths: lengths, stride or 1, stride is None)


def _batches(survey: Survey, problem: "Problem", batching: Batching | None) -> None:
    for split, facts in survey.splits.items():
        try:
            with quiet(budget):
                plan = problem.batch_plan(split, None, batching)
        except ConfigError as error:
            survey.findings.append(Finding("no_batches", "serious", str(error), split, count=0))
            continue
        facts["padding"] = plan.padding(_PADDING_STEPS)
        if plan.left_out:
            message = (
                f"{plan.left_out:,} of {facts['examples']:,} {split} examples: too long for the "
                "batching, and so left out of training. Raise its budget, or shorten them."
            )
            survey.findings.append(
                Finding("too_long", "warning", message, split, count=plan.left_out)
            )
        # Batches are made by the longest feature, which also costs a model the most.
        feature = min(facts["padding"], key=facts["padding"].get, default=None)
        if split == "train" and feature and (share := facts["padding"][feature]) > MUCH_PADDING:
            message = (
                f"{share:.0%} of the {feature} in training batches is padding. Budget by "
                "max_seconds or max_tokens, lower the budget, or allow more fixed_shapes."
            )
            survey.findings.append(
                Finding("padding", "warning", message, split, feature, facts["examples"])
            )


def _merged(name: str, surveys: Mapping[str, Survey]) -> CheckReport:
    merged = Survey(name)
    for label, survey in surveys.items():
        merged.splits |= {f"{label}/{split}": facts for split, facts in survey.splits.items()}
        merged.not_checked += [f"{label}: {sentence}" for sentence in survey.not_checked]
        for finding in survey.findings:
            examples = tuple(replace(e, id=f"{label}/{e.id}") for e in finding.examples)
            split = finding.split and f"{label}/{finding.split}"
            message = f"{label}: {finding.message}"
            merged.findings.append(
                replace(finding, message=message, split=split, examples=examples)
            )
    merged.not_checked.append("Overlaps between one member and another.")
    return merged.report()
