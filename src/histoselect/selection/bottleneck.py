"""The hierarchical information bottleneck (Eq. 9-12), and the straight-through step of Section 3.6."""

import torch
from torch import Tensor

from histoselect.selection.priors import EPSILON


def bernoulli_kl(rate: Tensor, prior: Tensor) -> Tensor:
    """Eq. 12"""
    rate = rate.float().clamp(EPSILON / 100, 1 - EPSILON / 100)
    return rate * torch.log(rate / prior) + (1 - rate) * torch.log((1 - rate) / (1 - prior))


def group_loss(rates: Tensor, priors: Tensor, sizes: Tensor) -> Tensor:
    """Eq. 10, over the groups that are not empty."""
    return bernoulli_kl(rates, priors)[sizes > 0].mean()


def patch_loss(scores: Tensor, priors: Tensor) -> Tensor:
    """Eq. 11"""
    return bernoulli_kl(scores, priors).mean()


def total_loss(
    answer: Tensor, group: Tensor, patch: Tensor, beta_group: float, beta_patch: float, warmth: float
) -> Tensor:
    """Eq. 9. `warmth` rises from 0 to 1 over the warm-up."""
    return answer + min(warmth, 1.0) * (beta_group * group + beta_patch * patch)


def straight_through(soft: Tensor) -> Tensor:
    """Worth exactly 1, with the gradient of `soft`."""
    return 1 + (soft - soft.detach())
