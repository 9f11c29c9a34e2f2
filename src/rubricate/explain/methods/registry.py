"""The registry of attribution methods, and `Method`, which selects one. It imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, Self

from rubricate.platform.errors import InputError, format_list

if TYPE_CHECKING:
    from torch import Tensor

    from rubricate.explain.methods.inputs import AttributionInput

MAX_STEPS = 4096

type MethodFunction = Callable[["AttributionInput", "Method"], "Tensor"]
"""Returns a score for each token of the batch, of shape (n_tokens,)."""


@dataclass(frozen=True)
class MethodDefinition:
    function: "MethodFunction | str"
    """A string is a "module:name" to import on first use."""
    layer: Literal["states", "embeddings"]
    """Where it attributes: at the frozen layers' output, or at the word embeddings."""
    baselines: tuple[str, ...]
    """The default comes first."""
    uses_integration: bool = False
    batches_answers: bool = True

    def load_function(self) -> "MethodFunction":
        return resolve_name(self.function) if isinstance(self.function, str) else self.function


_INTEGRATED_GRADIENTS = "rubricate.explain.methods.integrated_gradients:integrate_gradients"
ATTRIBUTION_METHODS = {
    "states": MethodDefinition(
        _INTEGRATED_GRADIENTS, "states", ("mean", "mask", "pad"), uses_integration=True
    ),
    "embeddings": MethodDefinition(
        _INTEGRATED_GRADIENTS, "embeddings", ("mask", "pad", "zero"), uses_integration=True
    ),
    "gradient": MethodDefinition(
        "rubricate.explain.methods.input_x_gradient:multiply_by_gradient", "states", ("mean",)
    ),
    "occlusion": MethodDefinition(
        "rubricate.explain.methods.occlusion:occlude_words",
        "embeddings",
        ("mask", "pad"),
        batches_answers=False,
    ),
}


@dataclass(frozen=True)
class Method:
    """An attribution method with its settings.

    Attributes:
        name: `states` is integrated gradients at the output of the frozen layers, and
            `embeddings` the same at the word embeddings. `gradient` is gradient times input at
            the output of the frozen layers. `occlusion` replaces each word by the baseline token.
        baseline: One of the method's baselines. None selects its default.
        steps: The integration steps. With None, they increase until the attributions sum to
            within 5% of the explained difference.

    Raises:
        InputError: If a setting is unknown or does not apply to the method.
    """

    name: str = "states"
    baseline: str | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        if self.name not in ATTRIBUTION_METHODS:
            names = format_list(ATTRIBUTION_METHODS)
            raise InputError(f"Unknown method {self.name!r}. Use one of {names}.")
        baselines = self.definition.baselines
        object.__setattr__(self, "baseline", self.baseline or baselines[0])
        if self.baseline not in baselines:
            raise InputError(
                f"The method {self.name} has no baseline {self.baseline!r}. "
                f"Use {format_list(baselines)}."
            )
        if self.steps is not None and not self.uses_integration:
            raise InputError(f"The method {self.name} takes no steps. Leave them out.")
        if self.steps is not None and not 2 <= self.steps <= MAX_STEPS:
            raise InputError(f"Cannot take {self.steps} steps. Use 2 to {MAX_STEPS}.")

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse `embeddings`, `embeddings:pad` or `embeddings:pad:50`."""
        name, *settings = text.lower().split(":")
        steps = [int(part) for part in settings if part.isdecimal()]
        baselines = [part for part in settings if not part.isdecimal()]
        return cls(name, ":".join(baselines) or None, steps[-1] if steps else None)

    @property
    def definition(self) -> MethodDefinition:
        return ATTRIBUTION_METHODS[self.name]

    @property
    def uses_integration(self) -> bool:
        return self.definition.uses_integration

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.name, self.baseline, self.steps) if part)


def coerce_method(method: Method | str) -> Method:
    return Method.parse(method) if isinstance(method, str) else method
