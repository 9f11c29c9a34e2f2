"""What a language model adds to an ensemble, which otherwise stays unchanged as the fallback."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rubricate.models import serialization
from rubricate.models.combiner import WeightedCombiner
from rubricate.models.llm.examples import MarkedExample
from rubricate.models.members.llm import LlmMember
from rubricate.models.review_policy import ReviewPolicy
from rubricate.models.target_encoding import OrdinalTargetEncoder
from rubricate.platform.io.manifest import read_json, write_json
from rubricate.platform.rubric import Rubric


@dataclass(frozen=True)
class LlmVote:
    member: LlmMember
    combiner: WeightedCombiner
    """For the ensemble's members, followed by `member`."""
    review_policy: ReviewPolicy | None = None

    @property
    def weight(self) -> float:
        return self.combiner.level_weights[-1]

    def save(self, directory: Path, combiner_keys: Mapping[str, str]) -> None:
        member, policy, encode = self.member, self.review_policy, serialization.encode_fields
        fields = {
            "rubrics": {item: rubric.model_dump() for item, rubric in member.rubrics.items()},
            "examples": {
                item: [(example.text, example.label) for example in examples]
                for item, examples in member.examples.items()
            },
            "slopes": member.slopes,
            "intercepts": member.intercepts,
            "combiner": encode(self.combiner, combiner_keys),
            "review_policy": policy and encode(policy, serialization.REVIEW_POLICY_KEYS),
        }
        write_json(directory / serialization.LLM_FILE, encode(fields, serialization.LLM_KEYS))

    @classmethod
    def load(
        cls,
        directory: Path,
        target_encoders: Mapping[str, OrdinalTargetEncoder],
        combiner_class: type[WeightedCombiner],
        combiner_keys: Mapping[str, str],
    ) -> Self | None:
        """Return None if the ensemble has no language model."""
        path, decode = directory / serialization.LLM_FILE, serialization.decode_fields
        if not path.exists():
            return None
        fields = decode(read_json(path), serialization.LLM_KEYS)
        member = LlmMember(
            {item: Rubric(**rubric) for item, rubric in fields["rubrics"].items()},
            target_encoders,
            {
                item: [MarkedExample(*x) for x in pairs]
                for item, pairs in fields["examples"].items()
            },
            fields["slopes"],
            fields["intercepts"],
        )
        policy = fields["review_policy"]
        return cls(
            member,
            combiner_class(**decode(fields["combiner"], combiner_keys)),
            policy and ReviewPolicy(**decode(policy, serialization.REVIEW_POLICY_KEYS)),
        )
