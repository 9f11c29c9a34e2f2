"""Waiting for a condition that another thread makes true."""

import time


def wait_until(predicate, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not predicate():
        if time.monotonic() > deadline:
            raise TimeoutError(f"The predicate is still false after {timeout_seconds} seconds.")
        time.sleep(0.01)
