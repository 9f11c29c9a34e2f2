"""The members, penalties and features that the essay presets add."""
