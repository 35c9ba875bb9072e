"""Slow, obviously right versions of counting and of Kneser-Ney, on dictionaries."""

from collections import Counter, defaultdict


def count(lines, order):
    counts = Counter()
    for line in filter(str.strip, lines):
        words = ["<s>", *line.split(), "</s>"]
        for n in range(1, order + 1):
            counts.update(tuple(words[i : i + n]) for i in range(len(words) - n + 1))
    return counts


def spelt(vocabulary, trie):
    """The n-gram of each node."""
    ngrams = [(word,) for word in vocabulary]
    for node in range(len(trie.children) - 1):
        for child in range(trie.children[node], trie.children[node + 1]):
            ngrams.append((*ngrams[node], vocabulary[trie.words[child]]))
    return ngrams


def kneser_ney(lines, order, prune=(0,)):
    """Returns p(word, history)."""
    raw = count(lines, order)
    before = Counter(ngram[1:] for ngram in raw if len(ngram) > 1)
    adjusted = {g: c if len(g) == order or g[0] == "<s>" else before[g] for g, c in raw.items()}
    del adjusted["<s>",]
    followers = defaultdict(dict)
    for ngram, a in adjusted.items():
        followers[ngram[:-1]][ngram[-1]] = a

    def discounts(n):
        t = Counter(a for ngram, a in adjusted.items() if len(ngram) == n)
        if t[1] and t[2] and t[3]:
            y = t[1] / (t[1] + 2 * t[2])
            d = {k: k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3)}
            if all(0 < d[k] <= k for k in d):
                return d
        return {1: 0.5, 2: 1.0, 3: 1.5}

    d = {n: discounts(n) for n in range(1, order + 1)}
    size = len(followers[()].keys() | {"<unk>"})

    def p(word, history):
        history = tuple(history)[max(len(history) - order + 1, 0) :]
        lower = p(word, history[1:]) if history else 1 / size
        seen, n = followers.get(history), len(history) + 1
        if not seen:
            return lower
        threshold = prune[min(n, len(prune)) - 1]
        kept = {w: a - d[n][min(a, 3)] for w, a in seen.items() if raw[*history, w] > threshold}
        total = sum(seen.values())
        return kept.get(word, 0) / total + (1 - sum(kept.values()) / total) * lower

    return p
