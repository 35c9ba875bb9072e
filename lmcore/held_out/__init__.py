"""Training, validation and test text, and the rules that keep them apart."""
