"""The names that release 1.0.0 had. Any other was free for users to take, so it stays theirs."""

# These lists never grow.
_NAMES = {
    "problem": """
        audio_timit_characters_tune audio_timit_tokens8k_test audio_timit_tokens8k_tune
        audio_to_class language_model parsing_english_ptb parsing_english_ptb16k
        parsing_english_ptb8k speech_to_text text_to_class text_to_text timit_characters
        timit_phones
        """,
    "encoder": "aggregate bpe byte char class_label label sentencepiece subword text token",
    "source": """
        common_voice csv hf jsonl kaldi labelled_files librispeech ljspeech nemo parallel_text
        parquet sidecar t2t text tfds tsv
        """,
    "modality": """
        audio class_label ctc_symbol real real_l2 real_log_poisson real_pooled speech_recognition
        symbol
        """,
    "perturbation": "gain impulse noise shift speed white_noise",
    "metric": "accuracy bleu cer chrf evalb per wer",
    "format": "ctc decoder_only encoder_decoder keras nemo plain",
    "gin": """
        AggregateEncoder AudioTimitCharactersTune AudioTimitProblem AudioTimitTokens8kTest
        AudioTimitTokens8kTune AudioToClass BatchFormat Batching BpeEncoder ByteTextEncoder
        CharTokenizer ClassLabelEncoder Classification CommonVoiceSource CsvSource CtcFormat
        DecoderOnlyFormat EncoderDecoderFormat GainPerturbation HuggingFaceSource
        ImpulsePerturbation JsonLinesSource KaldiSource KerasFormat LabelEncoder LabelledFilesSource
        LanguageModel LibriSpeechSource LjSpeechSource Mixture NemoFormat NemoManifestSource
        NoisePerturbation ParallelTextSource ParquetSource ParsingEnglishPtb ParsingEnglishPtb16k
        ParsingEnglishPtb8k PennTreebankProblem PlainTextSource Problem Run SentencePieceEncoder
        ShiftPerturbation SidecarSource SpecAugment SpeechRecognitionProblem SpeechToText
        SpeedPerturbation StandardTimitProblem SubwordTextEncoder T2tRecordsSource TableSource
        Text2ClassProblem Text2SelfProblem Text2TextProblem TextEncoder TextToClass TextToText
        TfdsSource TimitCharacters TimitPhones TokenTextEncoder TsvSource WhiteNoisePerturbation
        demo_speech demo_trees
        """,
    "gin file": """
        audio_timit_characters_tune.gin audio_timit_tokens8k_test.gin audio_timit_tokens8k_tune.gin
        audio_to_class.gin demo_parsing.gin demo_speech.gin language_model.gin
        parsing_english_ptb.gin parsing_english_ptb16k.gin parsing_english_ptb8k.gin
        speech_to_text.gin text_to_class.gin text_to_text.gin timit_characters.gin timit_phones.gin
        """,
}


def had(kind: str, name: str) -> bool:
    """`kind` is a table's, or `gin` or `gin file`."""
    return name in _NAMES.get(kind, "").split()
