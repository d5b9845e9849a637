"""The functions that the frameworks' scripts are made of.

A library's maintainer reads them in `repro.py`, comments included, so they speak only of that
library. Each stands at its module's top level, and gets all that depends on the case as arguments.
"""
