"""BLEU and chrF, exactly as the sacreBLEU command computes them on raw references."""

import dataclasses
from collections.abc import Sequence

from sacrebleu.metrics import BLEU, CHRF

from bdnmt_jax.text.languages import script

# sacreBLEU's default tokenizer would take a whole clause of these scripts for one word.
TOKENIZERS = {
    **dict.fromkeys(("Hans", "Hant", "Hani"), "zh"),
    **dict.fromkeys(("Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Yiii"), "char"),
}


@dataclasses.dataclass(frozen=True)
class Scores:
    """Corpus scores from 0 to 100, and the signatures that say how they were computed."""

    bleu: float
    chrf: float
    bleu_signature: str
    chrf_signature: str


def metrics(language: str, chrf_beta: int, references: Sequence[str]) -> tuple[BLEU, CHRF]:
    """The two metrics for translations into `language`, with the references already read."""
    tokenizer = TOKENIZERS.get(script(language), "13a")
    # `force` only silences a warning about hypotheses that look tokenised.
    bleu = BLEU(tokenize=tokenizer, force=True, references=[references])
    return bleu, CHRF(beta=chrf_beta, references=[references])


def score(
    hypotheses: Sequence[str], references: Sequence[str], language: str, chrf_beta: int = 2
) -> Scores:
    """Scores translations into `language` against one reference each."""
    if len(hypotheses) != len(references) or not references:
        raise ValueError(
            f"Cannot score {len(hypotheses):,} translations against {len(references):,} references."
        )
    bleu, chrf = metrics(language, chrf_beta, references)
    bleu_score = bleu.corpus_score(hypotheses, None)
    chrf_score = chrf.corpus_score(hypotheses, None)
    return Scores(
        bleu=bleu_score.score,
        chrf=chrf_score.score,
        bleu_signature=f"{bleu_score.name}|{bleu.get_signature()}",
        chrf_signature=f"{chrf_score.name}|{chrf.get_signature()}",
    )
