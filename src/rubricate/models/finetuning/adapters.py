"""LoRA (Hu et al., 2022): a trainable low-rank update to each linear layer of the encoder."""

import torch
from torch import Tensor, nn

from rubricate.models.encoders.encoder import Encoder

LORA_RANK = 16
LORA_SCALE = 2.0


class LoraAdapter(nn.Module):
    """Adds `LORA_SCALE * up(down(x))` to the output of `layer`, through a forward hook."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.down = nn.Linear(layer.in_features, LORA_RANK, bias=False)
        self.up = nn.Linear(LORA_RANK, layer.out_features, bias=False)
        nn.init.zeros_(self.up.weight)
        # Assigning `layer` would register it as a submodule, to be trained and checkpointed.
        self._base_weight = layer.weight.data
        self._hook = layer.register_forward_hook(self._add_update)

    def _add_update(self, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output + self.up(LORA_SCALE * self.down(inputs[0]))

    @torch.no_grad()
    def merge_weights(self) -> None:
        """Add the update to the base layer's weight in place, and remove the hook."""
        self._hook.remove()
        self._base_weight += LORA_SCALE * self.up.weight @ self.down.weight


def attach_adapters(encoder: Encoder, seed: int) -> list[LoraAdapter]:
    """Attach an adapter to every linear layer of `encoder` except the pooler's."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return [
            LoraAdapter(layer).to(encoder.device)
            for name, layer in encoder.model.named_modules()
            if isinstance(layer, nn.Linear) and "pooler" not in name
        ]
