"""Sharing memory with PyTorch, which is also the oracle of a few training steps."""

import pytest
import treadle as tr

torch = pytest.importorskip("torch")

TYPES = {
    tr.f32: torch.float32,
    tr.f16: torch.float16,
    tr.bf16: torch.bfloat16,
    tr.i8: torch.int8,
    tr.i32: torch.int32,
    tr.i64: torch.int64,
}


@pytest.mark.parametrize("dtype", TYPES)
def test_both_sides_see_each_others_writes(dtype):
    theirs = torch.arange(12, dtype=TYPES[dtype]).reshape(3, 4)[1:, ::2].T
    ours = tr.from_dlpack(theirs)
    assert (ours.dtype, ours.strides, ours.tolist()) == (dtype, theirs.stride(), [[4, 8], [6, 10]])
    ours += 1
    back = torch.from_dlpack(ours)
    back *= 2
    assert (back.dtype, back.data_ptr()) == (theirs.dtype, theirs.data_ptr())
    assert ours.tolist() == theirs.tolist() == [[10, 18], [14, 22]]


def test_memory_outlives_the_side_that_made_it():
    ours, theirs = tr.from_dlpack(torch.full((1 << 20,), 2.0)), torch.from_dlpack(tr.full(1 << 20, 3))
    torch.zeros(1 << 20), tr.zeros(1 << 20)
    assert (tr.sum(ours).item(), theirs.sum().item()) == (2 << 20, 3 << 20)


def test_empty_and_expanded_tensors():
    assert torch.from_dlpack(tr.from_dlpack(torch.empty(0, 3))).shape == (0, 3)
    expanded = tr.from_dlpack(torch.arange(2.0).expand(2, 2))
    assert expanded.tolist() == [[0, 1], [0, 1]]
    with pytest.raises(tr.ValueError, match="broadcast"):
        expanded += 1


def test_what_cannot_be_shared():
    with pytest.raises(tr.SharingError, match="gradient"):
        tr.from_dlpack(torch.ones(1, requires_grad=True))
    with pytest.raises(tr.SharingError, match="float64"):
        tr.from_dlpack(torch.ones(1, dtype=torch.float64))
    assert tr.tensor(torch.tensor([True, False])).tolist() == [1, 0]


def test_compiled_training_steps_match():
    torch.manual_seed(0)
    images, labels = torch.randn(4, 2, 5, 6), torch.tensor([0, 2, -100, 1])
    kernel, head = torch.randn(3, 2, 3, 3, requires_grad=True), torch.randn(3, 54).div(9).requires_grad_()
    ours = [tr.tensor(kernel.detach()), tr.tensor(head.detach())]
    optimizer, their_optimizer = tr.AdamW(ours, learning_rate=0.01), torch.optim.AdamW([kernel, head], lr=0.01)

    def train(x, y):
        tape = tr.Tape(ours)
        features = tr.gelu(tr.conv2d(x, ours[0], stride=(2, 1), padding=1))
        loss = tr.cross_entropy(tr.linear(tr.reshape(features, (4, -1)), ours[1]), y, reduction="sum")
        optimizer.step(tape.gradients(loss))
        return loss

    batch = tr.from_dlpack(images), tr.from_dlpack(labels)
    step, functional = tr.compile(train, *batch), torch.nn.functional
    for _ in range(3):
        features = functional.gelu(functional.conv2d(images, kernel, stride=(2, 1), padding=1))
        loss = functional.cross_entropy(features.flatten(1) @ head.T, labels, reduction="sum")
        their_optimizer.zero_grad()
        loss.backward()
        their_optimizer.step()
        assert step(*batch).item() == pytest.approx(loss.item(), rel=1e-5)
    torch.testing.assert_close([torch.from_dlpack(x) for x in ours], [kernel.detach(), head.detach()])
