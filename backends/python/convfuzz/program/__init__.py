"""Turns the script that a worker ran into one that a library's maintainer can read."""
