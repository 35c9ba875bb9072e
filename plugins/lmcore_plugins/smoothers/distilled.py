"""Any model of the sentence as a back-off table, from text in one step."""

from pydantic import Field

from lmcore import Corpus, LanguageModel, Model, Smoother, Training, distill, hookimpl, prune
from lmcore.toolkit import logger, nested, perplexity_of

from .kneser_ney import KneserNey


class Distilled(Smoother):
    """Trains a better model, then imitates it with a table that ARPA and KenLM's files can hold."""

    name = "distilled"

    base: Smoother = nested("similarity")
    """The teacher: any model that reads only the sentence."""
    size: int | None = Field(None, ge=1)
    """The most n-grams to keep, of all orders together. Default: as many as the teacher's base."""

    def memory_needed(self, tokens: int) -> int:
        ngrams = tokens * (self.highest_order() - 1) * 2 // 3
        size = min(max(self.size or ngrams, min(ngrams, 2_000_000)), 10 * ngrams)
        teacher = self.base.memory_needed(tokens)
        return max(teacher, teacher // 2 + 120 * size + 300 * min(size, 12_000_000))

    def fit(self, data: Training) -> Model:
        teacher = data.fit(self.base)
        table = distill(LanguageModel(teacher), size=self.size, seed=data.seed).model
        if (valid := data.valid) is not None:
            rival = data.fit(KneserNey.parse({"order": table.order}))
            size = max(sum(table.details()["ngrams"]), len(rival.vocabulary))
            if size < sum(rival.details()["ngrams"]):
                rival = prune(LanguageModel(rival), size=size).model
            ours, taught, usual = (_perplexity(one, valid) for one in (table, teacher, rival))
            logger.info(
                f"Perplexity on the validation text, before any quantising: "
                f"distilled {ours}, its teacher {taught}, "
                f"Kneser-Ney with {sum(rival.details()['ngrams']):,} n-grams {usual}."
            )
        return table


def _perplexity(model: Model, text: Corpus) -> str:
    text = text.recode(model.vocabulary)
    found = perplexity_of(float(model.score(text).sum()), int(model.scored(text).sum()))
    return "undefined" if found is None else f"{found:.2f}"


@hookimpl
def lmcore_smoothers() -> list[type[Smoother]]:
    return [Distilled]
