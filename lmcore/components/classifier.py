"""The Classifier contract."""

from lmcore.components.base import Component


class Classifier(Component):
    """A method that scores documents against classes."""

    kind = "classifier"
