"""Thesauri and the co-occurrence statistics behind them."""
