from catalogue_cases import real


@real("librispeech", sizes={"test-clean": 43}, split="test-clean", scores={"wer": 0})
def one_chapter(corpora):
    return corpora / "librispeech"
