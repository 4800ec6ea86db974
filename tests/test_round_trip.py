import pytest

from bdnmt_jax.data.survey import survey
from bdnmt_jax.evaluation.round_trip import round_trip
from bdnmt_jax.evaluation.scores import score
from bdnmt_jax.text.lines import read_lines


@pytest.fixture(scope="module")
def trip(sample):
    """Scores a translator that is right on some lines and does `fault` to the others."""
    english, french = (list(read_lines(sample / f"valid.{code}")) for code in ("en", "fr"))
    counts = [survey(read_lines(sample / f"mono.{code}"))[0] for code in ("en", "fr")]

    def run(right, fault):
        def translator(truth):
            return lambda lines: truth[:right] + [fault(line) for line in lines[right:]]

        translations = translator(french)(english)
        found = round_trip(english, "en", translations, [translator(english)], *counts)
        return found, score(translations, french, "fr").chrf

    return run


def test_copying_scores_nothing_although_its_round_trip_is_perfect(trip):
    found, _ = trip(0, lambda line: line)
    assert found.score == 0
    assert found.rates.copied > 0.97
    assert found.rates.warnings()


@pytest.mark.parametrize(
    "fault", [lambda line: line, lambda line: "", lambda line: "Le chat dort."]
)
def test_it_ranks_as_chrf_does(trip, fault):
    results = [trip(right, fault) for right in (120, 150, 180, 200)]
    for scores in [found.score for found, _ in results], [chrf for _, chrf in results]:
        assert scores == sorted(set(scores))


def test_a_private_code_loses_to_a_translation(sample):
    """The model undoes its own wrong output, but the other way back cannot."""
    english, french = (list(read_lines(sample / f"valid.{code}")) for code in ("en", "fr"))
    counts = [survey(read_lines(sample / f"mono.{code}"))[0] for code in ("en", "fr")]
    meanings = dict(zip(french, english, strict=True))
    backs = [lambda _: english, lambda lines: [meanings[line] for line in lines]]
    right, coded = (round_trip(english, "en", t, backs, *counts) for t in (french, french[::-1]))
    assert coded.score < 0.7 * right.score
