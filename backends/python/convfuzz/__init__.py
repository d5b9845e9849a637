"""The convfuzz SDK: put a Python library behind the worker protocol. See docs/frameworks.md.

Nothing is imported here, so that `convfuzz.worker` can report a missing numpy.
"""
