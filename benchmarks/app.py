"""Latency of the app in Chromium, with 2,000 answers and a loaded model.

python benchmarks/app.py DATA [MODEL]

Marking is timed on ten Powergrading questions by 200 students. The other pages are timed if MODEL
is given. It grades ASAP-SAS item 5; `accuracy.py --keep DIR` saves one in DIR/model-5.
"""

import argparse
import csv
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
from playwright.sync_api import expect, sync_playwright
from timing import measure_call

from rubricate import Answer, Rubric, read_answers
from rubricate.app.workspace import Workspace, refitting

ANSWER_COUNT = 2000
STUDENT_COUNT = 30
REPEAT_COUNT = 7
EXAM_STUDENT_COUNT = 200
INITIAL_MARKED_STUDENT_COUNT = 4
# Few, because one mark covers identical answers, and a question has few distinct ones.
MARKS_PER_QUESTION = 3
PORT = 8599
URL = f"http://127.0.0.1:{PORT}"

IS_IDLE_SCRIPT = (
    "document.querySelector('[data-testid=stApp]').dataset.testScriptState == 'notRunning'"
)
HAS_TEXT_SCRIPT = (
    "([selector, text]) => document.querySelector(selector)?.textContent.includes(text) "
    f"&& {IS_IDLE_SCRIPT}"
)


# Resolves to the milliseconds from the next key press until another answer has been painted.
NEXT_ANSWER_SCRIPT = """card => { window.nextAnswer = new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("No next answer within 60 s")), 60000);
    document.addEventListener("keydown", event => {
        new MutationObserver(() => requestAnimationFrame(() => {
            resolve(performance.now() - event.timeStamp);
        })).observe(card, {attributeFilter: ["data-index"]});
    }, {once: true, capture: true});
}) }"""


def measure_latency(page, action, selector, text):
    """Return the seconds from `action` until `selector` contains `text` and the app is idle."""
    start_time = time.perf_counter()
    action()
    page.wait_for_function(HAS_TEXT_SCRIPT, arg=[selector, text], polling=10)
    return time.perf_counter() - start_time


def print_latency(name, latencies):
    print(
        f"{name}: median {statistics.median(latencies):.2f} s, slowest {max(latencies):.2f} s",
        flush=True,
    )


def create_exam(workspace, data_directory):
    """Create and train a project in which only the first few students' answers are marked."""
    with (data_directory / "powergrading" / "answers.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    students = list(dict.fromkeys(row["student"] for row in rows))[:EXAM_STUDENT_COUNT]
    marked_students = students[:INITIAL_MARKED_STUDENT_COUNT]
    answers = [
        Answer(
            row["student"],
            row["text"],
            row["item"],
            {"score": row["score"]} if row["student"] in marked_students else {},
            row["question"],
            row["reference"],
        )
        for row in rows
        if row["student"] in students
    ]
    project = workspace.create_project("Exam", answers, Rubric(max_points=1))
    project.train_grader()
    refitting.update_plan(project)
    return project


def measure_next_answer(page):
    page.wait_for_timeout(500)
    page.locator(".card").focus()
    page.locator(".card").evaluate(NEXT_ANSWER_SCRIPT)
    page.keyboard.press("a")
    return page.evaluate("window.nextAnswer") / 1000


def benchmark_marking(data_directory, encoder):
    with tempfile.TemporaryDirectory() as directory:
        project = create_exam(Workspace(directory, encoder), data_directory)
        with launch_app(directory) as (browser, _):
            page = browser.new_page()
            page.set_default_timeout(120_000)
            project.state.set_value(refitting.AUTO_REFIT_KEY, False)
            page.goto(f"{URL}/mark")
            for name in ("The next answer", "The next answer during a refit"):
                latencies = []
                for rubric in project.item_rubrics.values():
                    page.get_by_role("combobox", name="Question").click()
                    page.get_by_role("combobox", name="Question").fill(rubric.question[:60])
                    page.get_by_role("option").first.click()
                    expect(page.locator(".question")).to_have_text(rubric.question, timeout=60_000)
                    latencies += [measure_next_answer(page) for _ in range(MARKS_PER_QUESTION)]
                print_latency(name, latencies)
                project.state.set_value(refitting.AUTO_REFIT_KEY, True)


def benchmark_staff_pages(page, answers):
    page.goto(f"{URL}/explore")
    page.wait_for_selector(".answer")
    answer_picker = page.get_by_role("combobox", name="Answer")
    editor = page.get_by_label("Edit the")
    selection_latencies, edit_latencies = [], []
    long_answers = [answer for answer in answers if len(answer.text) > 100]
    for answer in long_answers[100:][:: ANSWER_COUNT // 30][:REPEAT_COUNT]:
        answer_picker.click()
        answer_picker.fill(f"{answer.id} · {answer.text[:20]}")
        option = page.get_by_role("option").first
        option.wait_for()
        selection_latencies.append(measure_latency(page, option.click, ".answer", answer.text))
        editor.fill(answer.text + " Then it stops.")
        edit_latencies.append(measure_latency(page, editor.blur, ".answer", "Then it stops."))
    print_latency("Choosing an answer", selection_latencies)
    print_latency("Regrading an edit", edit_latencies)

    titles = ["Overview", "Rubric", "Mark", "Students", "Export", "Audit", "Peer"]
    headings = dict.fromkeys(titles, "h1") | {"Practice": "h2"}
    latencies_by_page = {name: [] for name in [*headings, "Explore"]}
    for _ in range(3):
        for name, latencies in latencies_by_page.items():
            link = page.get_by_role("link", name=name, exact=True)
            latencies.append(measure_latency(page, link.click, headings.get(name, "h1"), name))
    for name, latencies in latencies_by_page.items():
        print_latency(f"The {name} page", latencies)


def benchmark_concurrent_students(browser, texts, expected_messages):
    pages = [browser.new_page() for _ in texts]
    for page, text in zip(pages, texts, strict=True):
        page.goto(f"{URL}/student")
        page.get_by_label("Your answer").fill(text)
        page.get_by_label("Your answer").blur()
    start_time = time.perf_counter()
    for page in pages:
        page.get_by_role("button", name="Get feedback").dispatch_event("click")
    for page, text, message in zip(pages, texts, expected_messages, strict=True):
        expect(page.locator(".text-answer")).to_have_text(text, timeout=120_000)
        expect(page.locator(".text-note")).to_have_text(message)
    print(
        f"{len(pages)} students each had their own result "
        f"in {time.perf_counter() - start_time:.1f} s"
    )


@contextmanager
def launch_app(directory):
    """Start the app, and yield a browser and the server process."""
    server = subprocess.Popen(
        [sys.executable, "-m", "rubricate", "app", directory, "--port", str(PORT)],
        env=os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"},
        stdout=subprocess.PIPE,
    )
    try:
        next(line for line in server.stdout if b"URL" in line)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            yield browser, psutil.Process(server.pid)
    finally:
        server.kill()


def time_features(features, model, answers_path):
    """Measure each feature from click to rendered result. Explore and Student use one answer."""
    if not {"grade", "explain", "feedback", "evaluate", "train"} & set(features):
        return {}
    answers, costs = read_answers(answers_path), {}
    with tempfile.TemporaryDirectory() as directory:
        Workspace(directory).create_project("Benchmark", answers, Rubric(), model_path=str(model))
        with launch_app(directory) as (browser, server):
            page = browser.new_page()
            page.set_default_timeout(120_000 + 200 * len(answers))

            def measure_click(role, name, selector, text=""):
                target = page.get_by_role(role, name=name)
                target.wait_for()
                return measure_call(
                    lambda: measure_latency(page, target.click, selector, text), server
                )

            page.goto(f"{URL}/student")
            page.get_by_label("Your answer").fill("A first answer.")
            measure_click("button", "Get feedback", ".text-answer", "A first answer.")
            page.reload()
            page.get_by_label("Your answer").fill(answers[0].text)
            page.get_by_label("Your answer").blur()
            costs["feedback"] = measure_click(
                "button", "Get feedback", ".text-answer", answers[0].text[:8]
            )
            page.goto(f"{URL}/rubric")
            costs["grade"] = measure_click("button", "Grade the answers", "body", "Train again")
            costs["explain"] = measure_click("link", "Explore", ".answer")
            if "evaluate" in features:
                measure_click("link", "Audit", "h1", "Audit")
                costs["evaluate"] = measure_click("button", "Evaluate the grader", "iframe")
            if "train" in features:
                measure_click("link", "Rubric", "body", "Train again")
                page.get_by_text("Replace it by a grader").click()
                start_cost = measure_click("button", "Train again", "body", "Training goes on")
                training_cost = measure_call(
                    lambda: measure_latency(page, lambda: None, "body", "Go on to Mark"), server
                )
                costs["train"] = training_cost._replace(
                    seconds=start_cost.seconds + training_cost.seconds
                )
    return {name: cost for name, cost in costs.items() if name in features}


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path, nargs="?")
    parser.add_argument("--encoder", help="the encoder of the exam's grader")
    arguments = parser.parse_args()
    benchmark_marking(arguments.data, arguments.encoder)
    if arguments.model is None:
        return
    paths = [arguments.data / "asap_sas" / f"item5-{split}.csv" for split in ("test", "train")]
    test_answers, train_answers = map(read_answers, paths)
    unlabeled_answers = [replace(answer, marks={}) for answer in test_answers]
    answers = [*unlabeled_answers, *train_answers][:ANSWER_COUNT]
    texts = [answer.text for answer in test_answers[:STUDENT_COUNT]]

    with tempfile.TemporaryDirectory() as directory:
        model = str(arguments.model.resolve())
        project = Workspace(directory).create_project(
            "Benchmark", answers, Rubric(), model_path=model
        )
        project.grade_answers()
        expected_messages = [draft.message for draft in project.grader.feedback(texts)]
        with launch_app(directory) as (browser, _):
            benchmark_staff_pages(browser.new_page(), answers)
            benchmark_concurrent_students(browser, texts, expected_messages)


if __name__ == "__main__":
    run_benchmark()
