import threading
import time

import pytest

from rubricate import Grader
from rubricate.models.parallel import parallel_map, raise_if_cancelled


def test_grades_are_invariant_to_thread_count(answers, tiny_encoder, set_thread_count):
    levels_by_count = {}
    for thread_count in (1, 2):
        set_thread_count(thread_count)
        grader = Grader.train(answers[:24], encoder=tiny_encoder, device="cpu")
        grades = grader.grade(answers[24:60])
        levels_by_count[thread_count] = [grade.expected_level for grade in grades]
    assert levels_by_count[2] == pytest.approx(levels_by_count[1], abs=1e-3)


def test_parallel_map_cancels_other_tasks_after_exception(set_thread_count):
    set_thread_count(2)
    started, completed_steps = threading.Event(), []

    def run_task(task_index):
        if task_index == 0:
            started.wait(30)
            raise ValueError("task 0 failed")
        for step in range(3000):
            started.set()
            completed_steps.append(step)
            raise_if_cancelled()
            time.sleep(0.01)

    with pytest.raises(ValueError, match="task 0 failed"):
        list(parallel_map(run_task, [0, 1]))
    assert 0 < len(completed_steps) < 3000
