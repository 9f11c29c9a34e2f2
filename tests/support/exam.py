"""A small synthetic exam with points, for the tests of marking."""

from rubricate import Answer, Rubric

EXAM_RUBRIC = Rubric(
    items={
        "q1": {
            "question": "What does a plant need?",
            "max_points": 5,
            "criteria": [
                {"id": "water", "description": "The plant takes in water", "points": 2},
                {"id": "light", "description": "Light provides the energy", "points": 3},
            ],
        },
        "q2": {
            "question": "Which tree grew faster?",
            "max_points": 2,
            "references": ["The birch grew faster. It gained 4 feet per year."],
        },
    }
)
_TEXTS = {
    "s1": ("idk", "idk"),
    "s2": ("It needs water.", "The birch grew faster."),
    "s3": ("It needs water.", "The oak, because it is taller."),
    "s4": ("It needs water.", ""),
    "s5": ("The plant takes in water, and light provides the energy.", "The birch."),
    "s6": ("Sunlight gives it energy.", "It gained 4 feet per year."),
}
EXAM_ANSWERS = [
    Answer(student_id, text, item)
    for student_id, texts in _TEXTS.items()
    for item, text in zip(EXAM_RUBRIC.items, texts, strict=True)
]
IDK_INDICES = (0, 1)


def create_exam_project(workspace, model_directory):
    """Create a graded project that reuses the grader in `model_directory`."""
    project = workspace.create_project(
        "Exam", EXAM_ANSWERS, EXAM_RUBRIC, model_path=str(model_directory)
    )
    project.grade_answers()
    return project
