import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from densecap.int16 import Int16Linear

needs_avx2 = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs AVX2"
)


@needs_avx2
@given(
    rows=st.integers(0, 220),
    inputs=st.integers(1, 200),
    outputs=st.sampled_from([16, 48, 208]),
    size=st.sampled_from([0, 1e-6, 1, 1e6]),
)
def test_int16_linear_equals_float32(rows, inputs, outputs, size):
    torch.manual_seed(0)
    x, weight = size * torch.randn(inputs, rows).T, torch.randn(outputs, inputs)
    bias = size * torch.randn(outputs)
    error = Int16Linear(weight, bias)(x) - (x @ weight.T + bias)
    assert (error.abs() <= 2e-4 * x.norm(dim=1)[:, None] * weight.norm(dim=1) + 1e-6 * size).all()


@needs_avx2
def test_int16_linear_cannot_overflow_and_passes_on_nan():
    extremes = torch.cat([torch.ones(4, 4096), torch.eye(4, 4096)])
    extremes = torch.cat([extremes, -extremes])
    layer = Int16Linear(extremes, torch.zeros(16))
    torch.testing.assert_close(layer(extremes), extremes @ extremes.T, rtol=1e-3, atol=0)
    assert layer(torch.full((1, 4096), torch.nan)).isnan().all()
    with pytest.raises(ValueError, match="rows of 4096"):
        layer(torch.ones(1, 4094))


@needs_avx2
def test_a_row_depends_neither_on_its_company_nor_on_the_threads():
    torch.manual_seed(0)
    x, layer = torch.randn(4, 100, 256), Int16Linear(torch.randn(320, 256))
    alone, threads = layer(x[2, 57]), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert torch.equal(layer(x)[2, 57], alone)
    finally:
        torch.set_num_threads(threads)
