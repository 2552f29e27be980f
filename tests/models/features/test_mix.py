import math

import pytest
import torch

from headstart.models.features.mix import ScalarMix


def test_it_starts_as_the_mean():
    features = torch.randn(5, 3, 4)
    torch.testing.assert_close(ScalarMix(3)(features), features.mean(dim=1))


def test_values_and_gradients_worked_out_by_hand():
    mix = ScalarMix(2)
    mix.load_state_dict({"logits": torch.tensor([0, math.log(3)]), "gamma": torch.tensor(2.0)})
    mixed = mix(torch.tensor([[[4.0], [8.0]]]))
    mixed.sum().backward()
    assert mix.layer_weights() == pytest.approx([0.25, 0.75])
    assert mixed.item() == pytest.approx(14)
    assert mix.gamma.grad.item() == pytest.approx(7)
    assert mix.logits.grad.tolist() == pytest.approx([-1.5, 1.5])


def test_layer_norm_takes_out_each_vectors_own_mean_and_scale():
    features = torch.tensor([[[1.0, 3.0], [-100.0, 300.0]], [[5.0, -5.0], [7.0, 9.0]]])
    torch.testing.assert_close(
        ScalarMix(2, layer_norm=True)(features), torch.tensor([[-1.0, 1.0], [0.0, 0.0]])
    )
