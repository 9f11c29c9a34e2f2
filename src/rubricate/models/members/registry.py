"""The members and penalties that a preset can list. The keys are stored in saved models."""

from collections.abc import Mapping

from rubricate.models.members.base import Member, Penalty
from rubricate.models.members.encoder_heads import EncoderHeadsMember
from rubricate.models.members.essay.multiscale_member import MultiScaleMember
from rubricate.models.members.essay.off_topic import OffTopicPenalty
from rubricate.models.members.essay.redundancy import RedundancyPenalty
from rubricate.models.members.essay.ridge_member import EssayRidgeMember
from rubricate.models.members.essay.short_text import ShortTextPenalty
from rubricate.models.members.random_forest import RandomForestMember
from rubricate.models.members.small_class.member import SmallClassMember
from rubricate.models.members.xgboost import XGBoostMember
from rubricate.platform.errors import ModelError, format_list

MEMBERS: dict[str, type[Member]] = {
    "encoder_heads": EncoderHeadsMember,
    "random_forest": RandomForestMember,
    "xgboost": XGBoostMember,
    "small_class": SmallClassMember,
    "essay_ridge": EssayRidgeMember,
    "multiscale": MultiScaleMember,
}
PENALTIES: dict[str, type[Penalty]] = {
    "short_text": ShortTextPenalty,
    "off_topic": OffTopicPenalty,
    "redundancy": RedundancyPenalty,
}


def get_registered_class[T](registry: Mapping[str, type[T]], key: str) -> type[T]:
    """Look up `key`, and raise `ModelError` if it is not registered."""
    if key not in registry:
        raise ModelError(
            f"The model needs the component {key!r}, but only {format_list(registry)} are "
            "registered. Upgrade Rubricate, or import the module that registers it."
        )
    return registry[key]


def get_registry_key[T](registry: Mapping[str, type[T]], instance: T) -> str:
    return next(key for key, registered in registry.items() if type(instance) is registered)
