"""Peer grading: aggregate students' partial rankings or scores of each other's answers."""

from rubricate.peer.anchors import Levels, anchor_levels
from rubricate.peer.classroom import GRADER_MODELS, Classroom
from rubricate.peer.designs import DESIGNS, Assignment, assign
from rubricate.peer.formats.follow_ups import build_follow_up_rows
from rubricate.peer.formats.keyed_tables import read_anchors, read_machine_grades, read_roster
from rubricate.peer.formats.review_files import read_reviews
from rubricate.peer.methods.registry import METHODS
from rubricate.peer.plot import plot_intervals
from rubricate.peer.ranking import rank
from rubricate.peer.results import Comparison, GraderReport, Ranking, Standing, as_rows
from rubricate.peer.reviews import Reviews
from rubricate.peer.simulation import Outcome, simulate

__all__ = [
    "DESIGNS",
    "GRADER_MODELS",
    "METHODS",
    "Assignment",
    "Classroom",
    "Comparison",
    "GraderReport",
    "Levels",
    "Outcome",
    "Ranking",
    "Reviews",
    "Standing",
    "anchor_levels",
    "as_rows",
    "assign",
    "build_follow_up_rows",
    "plot_intervals",
    "rank",
    "read_anchors",
    "read_machine_grades",
    "read_reviews",
    "read_roster",
    "simulate",
]
