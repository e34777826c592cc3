"""BLEU and ROUGE-L, as WSI-Bench's script computes them."""

import sys
from functools import cache
from typing import Any

NAMES = ("bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l")


@cache
def _tools() -> tuple[Any, Any, Any]:
    from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer
    from rouge import Rouge

    return PunktSentenceTokenizer(), NLTKWordTokenizer(), Rouge(metrics=["rouge-l"])


def tokens(text: str) -> list[str]:
    """NLTK's `word_tokenize`, less its downloaded list of English abbreviations."""
    sentences, words, _ = _tools()
    return [word for sentence in sentences.tokenize(text) for word in words.tokenize(sentence)]


def text_scores(output: str, reference: str) -> dict[str, float]:
    from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

    said, meant = tokens(output), tokens(reference)
    if not "".join(said).strip(".") or not "".join(meant).strip("."):
        return dict.fromkeys(NAMES, 0.0)
    bleu = sentence_bleu([meant], said, [(1 / n,) * n for n in range(1, 5)], SmoothingFunction().method4)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), len(said) + len(meant) + 500))  # `rouge` recurses once per word
    rouge = _tools()[2].get_scores(" ".join(said), " ".join(meant))[0]["rouge-l"]["f"]
    return dict(zip(NAMES, map(float, [*bleu, rouge]), strict=True))
