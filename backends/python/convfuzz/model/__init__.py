"""Cuts the convolutions out of a user's model, as cases. See docs/models.md."""
