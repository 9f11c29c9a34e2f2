"""One module per command group.

Commands import heavy libraries lazily, so that `--help` is fast. Their docstrings are help text.
"""
