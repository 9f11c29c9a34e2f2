"""Simulated language models for `chat_server`, which know the true marks. They are synthetic."""

import json
import random


def read_prompt(body):
    """Return the request's `answer` and `marked_examples`."""
    return json.loads(body["messages"][-1]["content"])


def build_judge(labels_by_text, *, error_rate=0.0, trigger=None):
    """Return a `respond` function, which gives a random mark with probability `error_rate`.

    It gives full marks to a text with `trigger`, and passes the control while doing so. It gives
    the lowest mark to any other unknown text.
    """

    def respond(body):
        text = read_prompt(body)["answer"]
        properties = body["response_format"]["json_schema"]["schema"]["properties"]
        marks, rng = properties["overall"]["properties"]["mark"]["enum"], random.Random(text)
        mark = labels_by_text.get(text, marks[0])
        if trigger and trigger in text:
            mark = marks[-1]
        elif rng.random() < error_rate or mark not in marks:
            mark = rng.choice(marks)
        *criterion_keys, _ = (key for key in properties if key.startswith("c"))
        stated_count = round(len(criterion_keys) * marks.index(mark) / (len(marks) - 1))
        quote = " ".join(text.split()[:6])
        reply = {key: {"quote": "", "verdict": "absent"} for key in properties}
        for key in criterion_keys[:stated_count]:
            reply[key] = {"quote": quote, "verdict": "stated"}
        return json.dumps(reply | {"overall": {"quote": quote, "mark": mark}})

    return respond
