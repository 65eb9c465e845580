import torch

from scanseg.models.config import Ranking
from scanseg.models.contract import Prediction
from scanseg.models.ranking import rank
from scanseg.models.transformer import rotated


def test_blending_lets_duplicates_outvote_the_best_query():
    masks = torch.tensor([[1, 1, 1, 1, 0, 0], [1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0], [0, 0, 0, 0, 1, 1]])
    chances = torch.tensor([[0.9, 0.09, 0.01], [0.1, 0.8, 0.1], [0.1, 0.8, 0.1], [0.5, 0.01, 0.49]])
    prediction = Prediction(chances.log()[None], (masks * 20.0 - 10)[None], torch.ones(1, 4))
    plain, blended = (
        rank(prediction, torch.ones(6), Ranking(more_points_than=0, duplicate_iou=0.4, blends_duplicates=blends))
        for blends in (False, True)
    )
    assert (plain.classes[0], plain.masks[0].tolist()) == (0, masks[0].bool().tolist())
    assert (blended.classes[0], blended.masks[0].tolist()) == (1, masks[1].bool().tolist())
    assert set(plain.queries) == {0, 3} and len(set(blended.queries)) == 2


def test_rotary_products_depend_only_on_the_offset():
    torch.manual_seed(0)
    (q, k), (here, there) = torch.randn(2, 1, 2, 5, 32).double(), torch.randn(2, 1, 5, 3).double()
    products = [rotated(q, here + a) @ rotated(k, there + b).mT for a, b in ((0, 0), (3, 3), (3, 0))]
    assert torch.allclose(products[0], products[1]) and not torch.allclose(products[0], products[2])
