"""The parts of ci/backtest."""
