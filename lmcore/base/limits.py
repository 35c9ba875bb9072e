"""What lmcore refuses to go past. docs/limits.md gives the reasons."""

MAX_ORDER = 32
MAX_VOCABULARY = 2**28
MAX_NGRAMS = 2**32 - 1  # of all orders together: trie nodes are 32-bit
MAX_COUNT = 2**32 - 1  # occurrences of one n-gram
MAX_SHARD_TOKENS = 2**31 - 1  # in one shard: a position takes 31 bits of a sort key
MAX_TOKEN_BYTES = 1_000_000
MAX_NESTING = 16  # components inside components
