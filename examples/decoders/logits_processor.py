"""Shallow fusion in Transformers' `generate`, with an n-gram model of the network's token ids."""

import numpy as np
import torch
from transformers import LogitsProcessor

import lmcore


def train(tokenizer, sentences, **options):
    """An n-gram model whose words are the tokeniser's ids, written as numbers."""
    encoded = tokenizer(list(sentences), add_special_tokens=False)["input_ids"]
    return lmcore.train([list(map(str, ids)) for ids in encoded], **options)


class NgramFusion(LogitsProcessor):
    """Adds `weight` times the model's natural log-probability to the score of each token."""

    def __init__(self, lm, tokenizer, weight=0.3):
        self.lm, self.weight = lm, weight
        self.special, self.end = set(tokenizer.all_special_ids), tokenizer.eos_token_id
        self.columns = None

    def __call__(self, input_ids, scores):
        if self.columns is None:  # a network may have more outputs than its tokeniser has tokens
            words = ["</s>" if i == self.end else str(i) for i in range(scores.shape[1])]
            self.columns = self.lm.vocabulary.ids(words)
        histories = [[str(i) for i in row if i not in self.special] for row in input_ids.tolist()]
        # The tokens that the model never saw share the probability of <unk>.
        sharing = np.bincount(self.columns)[self.columns]
        probabilities = self.lm.distributions(histories)[:, self.columns] / sharing
        return scores + self.weight * torch.from_numpy(np.log(probabilities)).to(scores)
