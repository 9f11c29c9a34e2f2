"""The check that stops a provisional model from replacing a trained one."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rubricate.models import serialization
from rubricate.platform.errors import format_list
from rubricate.platform.io.filesystem import list_relative_paths
from rubricate.platform.io.overwrite import OverwriteError, is_overwrite_forced

if TYPE_CHECKING:
    from rubricate.models.ensemble import Ensemble
    from rubricate.models.planning import EnsemblePlan


def check_provisional_overwrite(
    directory: Path, ensembles: Sequence["Ensemble | EnsemblePlan"]
) -> None:
    """Raise `OverwriteError` if provisional `ensembles` would discard an item's trained grader.

    Args:
        directory: The output directory, which has passed `check_model_target`.
        ensembles: The new model's ensembles or, before training, their plans.
    """
    is_provisional = any(ensemble.provisional for ensemble in ensembles)
    if not is_provisional or is_overwrite_forced() or not list_relative_paths(directory):
        return
    try:
        scorecards = serialization.load_summary(directory).scorecards
    except (OSError, ValueError) as error:
        raise OverwriteError(
            f"The new model is provisional, and {directory} may hold a trained model"
        ) from error
    # Only ensembles that were trained on labels have a scorecard.
    lost_items = {item for scorecard in scorecards for item in scorecard.items}
    lost_items -= {item for e in ensembles if not e.provisional for item in e.rubrics}
    if lost_items:
        scope = f" for {format_list(sorted(lost_items), 4)}" if any(lost_items) else ""
        raise OverwriteError(
            "The new model is provisional, because too few marks were read: check --score. "
            f"{directory} holds a model trained on marks{scope}"
        )
