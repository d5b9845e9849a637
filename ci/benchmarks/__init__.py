"""The measures of `ci/bench`."""
