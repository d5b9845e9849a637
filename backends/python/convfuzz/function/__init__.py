"""A Python function or module class as a backend. See docs/functions.md.

`check` runs the command, which starts `python -m convfuzz.function` as its worker. That loads a
`target`, reads it as a `subject`, and serves it through `backend`.
"""
