"""One evaluation a module."""
