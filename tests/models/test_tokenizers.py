"""Published tokenizers, against the tokenizers package and transformers."""

import pytest
from tokenizers import Tokenizer
from transformers import AutoTokenizer

import tenweft as tw
from tiny_vocabulary import SAMPLES
from tokenizer_checks import check_ids, mixed_texts

NAMES = (
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "openai-community/gpt2",
    "google-t5/t5-small",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "openai/whisper-tiny",
)


@pytest.mark.parametrize("name", NAMES)
def test_ids(name):
    ours, reference = tw.llm.load_tokenizer(name), Tokenizer.from_pretrained(name)
    reference.no_padding()
    reference.no_truncation()
    added = [token.content for token in reference.get_added_tokens_decoder().values()]
    check_ids(ours, reference, mixed_texts(6000, added[:4] + added[-2:]))


@pytest.mark.parametrize("name", NAMES)
def test_batches_and_decoding(name):
    ours, reference = tw.llm.load_tokenizer(name), AutoTokenizer.from_pretrained(name)
    reference.pad_token = reference.pad_token or reference.eos_token
    for rows in (list(SAMPLES[:2]), [(SAMPLES[0], "Who weaves?"), ("Why?", SAMPLES[4])]):
        expected = reference(rows, padding=True, truncation=True, max_length=32)
        batch = ours.encode_batch(rows, max_length=32)
        assert {key: batch[key].tolist() for key in expected} == dict(expected)
    for text in SAMPLES:
        ids = reference.encode(text)
        assert ours.decode(ids) == reference.decode(ids)
