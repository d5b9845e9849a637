"""What a script must be ready for. An exported one drops the code behind those that it can."""

# The case may have no answer, or an empty or misshapen one. So any shape may come back.
MAY_BE_DEGENERATE = True
# No comparison follows that would show an output of another type, or off its grid.
MUST_INSPECT = True
