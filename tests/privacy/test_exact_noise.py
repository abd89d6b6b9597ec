"""The samplers, driven by chosen bits, against quantiles in arbitrary precision."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy import sparse
from scipy.special import ndtri

from skdppca.privacy import Randomness
from skdppca.privacy._samplers import exact, gaussian, selection

BITS = 1536  # of each chosen U; the far tails below use up to 1,100 of them
ONE = 2**BITS
MP = mpmath.MPContext()
MP.prec = BITS + 200


class Chosen(Randomness):
    """Gives the first words of its uniforms in order, and later words to the draw that asks."""

    def __init__(self, monkeypatch, uniforms):
        super().__init__(0, "test")
        self.uniforms, self.dealt, self.refined = uniforms, 0, set()
        bracket = exact.Draws.bracket

        def with_own_bits(draws, index):
            self.refined.add(at := draws.first + index)
            draws._randomness = Rest(self.uniforms[at])
            return bracket(draws, index)

        def numbered(draws, *args, start=exact.Draws.__init__):
            draws.first = self.dealt
            start(draws, *args)

        monkeypatch.setattr(exact.Draws, "bracket", with_own_bits)
        monkeypatch.setattr(exact.Draws, "__init__", numbered)

    def _words(self, size):
        self.dealt += size
        chosen = self.uniforms[self.dealt - size : self.dealt]
        return np.array([each >> (BITS - 64) for each in chosen], "<u8")


class Rest:
    def __init__(self, uniform):
        self.uniform, self.used = uniform, 64

    def _words(self, size):
        assert size == 1
        self.used += 64
        return [self.uniform >> (BITS - self.used) & (2**64 - 1)]


def bits_of(chance, off_by=0):
    """A uniform that is 2**-|off_by| above or below `chance`, and ends in noise."""
    shift = 0 if not off_by else int(math.copysign(1, off_by)) * (ONE >> abs(off_by))
    return int(chance * ONE) + shift ^ 0x5DEECE66D


def true_normal(uniform, largest_of=1):
    """By Newton's method on the logarithm of the nearer tail, which the sampler never uses."""
    chance = MP.root(MP.mpf(uniform) / ONE, largest_of) if largest_of > 1 else MP.mpf(uniform) / ONE
    tail = min(chance, 1 - chance)
    with MP.workprec(450):
        z = -MP.sqrt(-2 * MP.log(2 * tail))
        for _ in range(60):
            below = MP.ncdf(z)
            step = MP.log(below / tail) * below / MP.npdf(z)
            z -= step
            if abs(step) < MP.ldexp(1, -400):
                return z if chance < 0.5 else -z
    raise AssertionError("no convergence")


def true_release(value, scale, uniform):
    grid = 2.0 ** (math.floor(math.log2(scale)) - 20)
    cell = MP.floor((MP.mpf(value) + MP.mpf(scale) * true_normal(uniform)) / grid + 0.5)
    return float(int(cell) * Fraction(grid))


def check_gaussian(monkeypatch, values, scale, uniforms):
    """Return how many draws took the slow path."""
    randomness = Chosen(monkeypatch, uniforms)
    noisy = gaussian.add_noise(np.array(values, float), scale, randomness)
    assert noisy.tolist() == [
        true_release(v, scale, u) for v, u in zip(values, uniforms, strict=True)
    ]
    assert not np.signbit(noisy[noisy == 0]).any()
    return len(randomness.refined)


@pytest.mark.parametrize(
    ("value", "scale"),
    [(0.0, 1.0), (math.pi, 1.7), (-1e9 / 3, 0.3), (1e-300, 1e-3), (3e-290, 1e-295), (7e200, 1e199)],
)
def test_draws_on_either_side_of_a_cells_edge(value, scale, monkeypatch):
    grid, uniforms = 2.0 ** (math.floor(math.log2(scale)) - 20), []
    for z in -7.5, -1.0, 0.0, 0.4, 5.0:
        edge = (MP.floor((MP.mpf(value) + z * scale) / grid) + 0.5) * grid
        with MP.workprec(450):
            chance = MP.ncdf((edge - value) / scale)
        uniforms += [bits_of(chance, side * bits) for side in (-1, 1) for bits in (50, 66, 300)]
    slow = check_gaussian(monkeypatch, [value] * len(uniforms), scale, uniforms)
    assert slow >= 2 / 3 * len(uniforms)


def test_the_far_tails_are_not_cut(monkeypatch):
    tails = [ONE * 5 // 7 >> bits for bits in (20, 40, 53, 62, 63, 64, 65, 128, 129, 400, 1100)]
    uniforms = tails + [ONE - tail for tail in tails]
    assert check_gaussian(monkeypatch, [0.25] * 22, 3.0, uniforms) >= 16
    assert true_normal(tails[-1]) < -38  # where float64's own chances underflow


def test_ordinary_draws_take_the_fast_path(monkeypatch):
    rng = np.random.default_rng(0)
    uniforms = [int.from_bytes(rng.bytes(BITS // 8)) for _ in range(150)]
    values = rng.normal(size=150) * 10.0 ** rng.integers(-9, 19, 150)
    assert check_gaussian(monkeypatch, values, 1.9, uniforms) <= 1


def test_a_value_too_large_for_its_grid(monkeypatch):
    assert check_gaussian(monkeypatch, [1e300, -1e308], 1e-30, [ONE // 3, ONE // 5]) == 2


def test_a_sampler_that_trusts_float64_is_caught(monkeypatch):
    monkeypatch.setattr(exact, "FLOAT_ERROR", -1.0)
    with pytest.raises(AssertionError, match="At index"):
        test_draws_on_either_side_of_a_cells_edge(math.pi, 1.7, monkeypatch)


@pytest.mark.parametrize("largest_of", [None, 1, 7, 2**14, 2**62 - 2**34, "exponential"])
def test_the_float64_estimates_are_far_within_their_bound(largest_of, monkeypatch):
    """The fast path rests on SciPy's quantiles. Each must be within a tenth of the bound."""
    rng, context = np.random.default_rng(0), mpmath.MPContext()
    context.prec = 200
    words = [
        int(word) >> int(shift) | 1
        for word, shift in zip(
            rng.integers(2**63, size=300), np.r_[[0] * 174, 0:63, 0:63], strict=True
        )
    ]
    words = [word if at % 2 else 2**64 - 1 - word for at, word in enumerate(words)]
    laws = {None: exact.Normal(), "exponential": exact.Exponential()}
    law = laws.get(largest_of) or exact.LargestNormal(np.full(300, largest_of))
    draws = exact.Draws(law, 300, Chosen(monkeypatch, [word << (BITS - 64) for word in words]))
    for word, estimate, error in zip(words, draws.estimate, draws.error, strict=True):

        def steps(offset, estimate=estimate):
            return law.cdf(context, context.mpf(estimate) + offset, 0) * 2**64

        assert (
            steps(-exact.FLOAT_ERROR / 10) < word + context.mpf(0.5) < steps(exact.FLOAT_ERROR / 10)
        )
        assert steps(-error) <= word < word + 1 <= steps(error)


def one_row(counts):
    return sparse.csr_array((list(counts.values()), list(counts), [0, len(counts)]), (1, 2**62))


LOW = [ONE // 1000] * 4  # for the empty bins of each tier
LEVELS = -ndtri(1e-3 / np.diff([0, 2**3, 2**14, 2**34, 2**62]))


@pytest.mark.parametrize("off_by", [-200, -60, 60, 200])
def test_a_near_tie_of_two_bins(off_by, monkeypatch):
    first = ONE * 3 // 10
    tie = MP.ncdf(true_normal(first) + (MP.mpf(50) - 49.25) / 1.5)
    randomness = Chosen(monkeypatch, [first, bits_of(tie, off_by), *LOW])
    bins, cleared = selection.draw_fullest_bins(one_row({1: 50.0, 4: 49.25}), 1.5, randomness)
    assert (bins[0], cleared[0], randomness.refined) == (4 if off_by > 0 else 1, True, {0, 1})


@pytest.mark.parametrize("off_by", [-200, -60, 60, 200])
def test_a_near_tie_with_the_empty_bins_of_the_vast_tier(off_by, monkeypatch):
    own = ONE * 3 // 5
    tie = true_normal(own) + 2.625 - LEVELS[0] + LEVELS[3]
    uniforms = [own, *LOW[:3], bits_of(MP.ncdf(tie) ** (2**62 - 2**34), off_by)]
    bins, cleared = selection.draw_fullest_bins(
        one_row({2: 2.625}), 1.0, Chosen(monkeypatch, uniforms)
    )
    assert bins[0] >= 2**34 if off_by > 0 else bins[0] == 2
    assert not cleared[0]


@pytest.mark.parametrize("off_by", [-200, -60, 60, 200])
def test_a_bin_that_only_just_clears_its_level(off_by, monkeypatch):
    uniforms = [bits_of(MP.ncdf(MP.mpf(LEVELS[0]) - MP.mpf(7) / 2), off_by), *LOW]
    bins, cleared = selection.draw_fullest_bins(
        one_row({3: 7.0}), 2.0, Chosen(monkeypatch, uniforms)
    )
    assert (bins[0], cleared[0]) == (3, off_by > 0)


@pytest.mark.parametrize(
    ("gap", "off_by"), [(1, -70), (1, 70), (1, -300), (1500, -800), (1500, 800)]
)
def test_a_count_that_only_just_passes_the_target(gap, off_by, monkeypatch):
    """A gap of 500 scales needs a noise that no float64 uniform can give."""
    for_target = ONE * 2 // 7
    tie = 1 - (1 - MP.mpf(for_target) / ONE) * MP.exp(-MP.mpf(gap) / 3)
    randomness = Chosen(monkeypatch, [for_target, ONE // 9, bits_of(tie, off_by), ONE // 9])
    stop = selection.draw_first_above(np.array([-9000.0, -gap, 50.0]), 0.0, 3.0, randomness)
    assert (stop, randomness.refined) == (1 if off_by > 0 else 2, {0, 2})


def test_an_integer_has_no_modulo_bias():
    randomness, answers = Randomness(0, "test"), iter([2**256 - 1, 5])
    randomness._bytes = lambda size: next(answers).to_bytes(size)
    assert randomness.integer(3) == 2  # 2**256 - 1 would be one draw too many for 0


def test_a_symmetric_matrix_larger_than_a_batch():
    matrix = np.add.outer(*[np.arange(300.0) * 100] * 2)
    noisy = gaussian.add_symmetric_noise(matrix, 2.0, Randomness(0, "test"))
    assert (noisy == noisy.T).all()
    assert (noisy - matrix)[np.triu_indices(300, 1)].std() == pytest.approx(2**0.5, rel=0.02)
