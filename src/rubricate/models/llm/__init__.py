"""A language model as an optional member: its clients, prompts, checked verdicts and weight."""
