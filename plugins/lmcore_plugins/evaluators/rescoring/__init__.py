"""Error rates after a model has rescored a recogniser's n-best lists."""
