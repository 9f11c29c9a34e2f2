"""Each member class's attributor."""

from rubricate.explain.attributors.base import MemberAttributor
from rubricate.explain.attributors.encoder_heads import EncoderHeadsAttributor
from rubricate.explain.attributors.essay import EssayRidgeAttributor, MultiScaleAttributor
from rubricate.explain.attributors.llm import LlmAttributor
from rubricate.explain.attributors.small_class import SmallClassAttributor
from rubricate.explain.attributors.trees import RandomForestAttributor, XGBoostAttributor
from rubricate.models.members.encoder_heads import EncoderHeadsMember
from rubricate.models.members.essay.multiscale_member import MultiScaleMember
from rubricate.models.members.essay.ridge_member import EssayRidgeMember
from rubricate.models.members.llm import LlmMember
from rubricate.models.members.random_forest import RandomForestMember
from rubricate.models.members.small_class.member import SmallClassMember
from rubricate.models.members.xgboost import XGBoostMember

ATTRIBUTORS: dict[type, type[MemberAttributor]] = {
    EncoderHeadsMember: EncoderHeadsAttributor,
    RandomForestMember: RandomForestAttributor,
    XGBoostMember: XGBoostAttributor,
    SmallClassMember: SmallClassAttributor,
    EssayRidgeMember: EssayRidgeAttributor,
    MultiScaleMember: MultiScaleAttributor,
    LlmMember: LlmAttributor,
}
