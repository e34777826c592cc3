"""How many patches each group gives (Eq. 5), under a token budget."""

import torch
from torch import Tensor

RESERVE = 0.5
"""The most of a budget that is held back for the groups that stand out."""


def allocate(rates: Tensor, sizes: Tensor, budget: int | None) -> Tensor:
    """k_j. When Eq. 5 asks for more than the budget, the groups are scaled down together.

    Scaling alone would round a small relevant group to nothing beside a large irrelevant one. So a group first gets
    a floor, in proportion to how far its rate stands above that of the slide's average patch.
    """
    rates, sizes = rates.cpu().double() * (sizes.cpu() > 0), sizes.cpu().double()
    wanted = torch.minimum((rates * sizes - 1e-4).ceil().clamp(min=1), sizes)  # Eq. 5, less float32's rounding error
    if budget is None or wanted.sum() <= budget:
        return wanted.long()
    lead = (rates - (rates * sizes).sum() / sizes.sum()).clamp(min=0)
    floors = (RESERVE * budget * lead / torch.maximum(lead.sum(), rates.max()).clamp(min=1e-12)).floor()
    if lead.max() > 0.05 * rates.max():
        floors[rates.argmax()] = floors[rates.argmax()].clamp(min=1)
    floors = torch.minimum(floors, wanted)
    # Groups whose floor exceeds their scaled share keep it, and the others share what is left.
    held = torch.zeros_like(wanted, dtype=torch.bool)
    while True:
        shares = torch.where(held, floors, wanted * (budget - floors[held].sum()) / wanted[~held].sum().clamp(min=1))
        if not (short := shares < floors).any():
            break
        held |= short
    quotas = shares.floor()
    spare = int(budget - quotas.sum())
    quotas[(shares - quotas).argsort(descending=True, stable=True)[:spare]] += 1
    return quotas.long()
