"""Built-in smoothers, evaluators and classifiers."""
