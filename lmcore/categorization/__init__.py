"""Text categorisation: labelled documents, classifiers' scores, and how good they are."""
