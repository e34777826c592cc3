"""PyTorch parts that the encoder families share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn


class OnPatches(nn.Module):
    """Runs a network on uint8 RGB patches (batch, height, width, 3), normalising them where the network lives."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(
        self,
        network: nn.Module,
        mean: Sequence[float],
        std: Sequence[float],
        pick: Callable[..., torch.Tensor] | None = None,
    ) -> None:
        """`pick` takes the feature vectors out of the network's output."""
        super().__init__()
        self.network = network
        self.pick = pick
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(std).view(3, 1, 1), persistent=False)

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        output = self.network((patches.permute(0, 3, 1, 2).float() - self.mean) / self.std)
        return self.pick(output) if self.pick else output


def spare_patch_tokens(model: Any) -> Any:
    """Where a timm ViT gives only its class token, its last MLP is run on that token alone."""
    from timm.models.vision_transformer import Block, VisionTransformer

    if type(model) is VisionTransformer and model.global_pool == "token" and type(model.blocks[-1]) is Block:
        model.blocks[-1].mlp.register_forward_pre_hook(lambda _, tokens: tokens[0][:, :1])
    return model


def narrowed(backbone: OnPatches, width: int) -> nn.Sequential:
    """A timm backbone followed by a linear map to `width` features, which keeps indexes small."""
    return nn.Sequential(backbone, nn.Linear(backbone.network.head_hidden_size, width))  # type: ignore[arg-type]
