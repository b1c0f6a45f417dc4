import pytest
from prepared_files import Job

from utterset.preparing.labels import label_warnings


def warned(*labels):
    return " ".join(label_warnings({label: {"train": 9} for label in labels}))


@pytest.mark.parametrize(
    "labels",
    [("good", "GOOD"), ("good", "good."), ("good", "ｇｏｏｄ"), ("not ok", "not_ok"), ("1", "1.0")],
)
def test_labels_that_are_spelt_two_ways(labels):
    assert f"{labels[0]!r} (9) and {labels[1]!r} (9) differ only" in warned(*labels, "bad")


@pytest.mark.parametrize(
    "labels",
    [
        ("-1", "0", "1"),
        ("C", "C#", "C++"),
        ("A", "A-", "A+"),
        (".", ",", "?"),
        ("का", "की"),
        [str(n) for n in range(100)],
    ],
)
def test_labels_that_are_classes(labels):
    assert warned(*labels) == ""


def test_amounts_are_no_classes():
    assert "regression" in warned("0.5", "3.8", "5")
    assert "regression" in " ".join(label_warnings({str(n * 7): {"train": 1} for n in range(30)}))


def test_the_summary_and_check_count_labels_and_warn(cli, tmp_path):
    train = "text,label\na,neg\nb,pos\nc,pos\nd,unsup\ne,unsup\nf,unsup\n"
    files = {"train.csv": train, "test.csv": "text,label\ng,neg\nh,pos\n"}
    job = Job(cli, tmp_path, "text_to_class", files)
    outcome = job.run("prepare")
    assert "'pos' 3, 'unsup' 3, 'neg' 2" in outcome.out
    assert (outcome.out + outcome.err).count("Only train has the class 'unsup', with 3") == 1
    assert job.prepare()["labels"]["targets"] == {
        "neg": {"train": 1, "test": 1},
        "pos": {"train": 2, "test": 1},
        "unsup": {"train": 3},
    }
    assert "Only train has the class 'unsup'" in job.run("check").out


def test_a_label_that_train_lacks_comes_with_its_likely_cause(cli, tmp_path):
    files = {"train.csv": "text,label\na,0.5\nb,1.5\n", "dev.csv": "text,label\nc,2.25\n"}
    assert "regression" in Job(cli, tmp_path, "text_to_class", files).refusal()
