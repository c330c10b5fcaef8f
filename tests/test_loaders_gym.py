"""An environment is refused if its step contradicts its table, and only then."""

import pickle
import threading

import numpy as np
import pytest

from theorycheck import InputError, from_gymnasium

gymnasium = pytest.importorskip("gymnasium")
toy_text = pytest.importorskip("gymnasium.envs.toy_text")

pytestmark = pytest.mark.filterwarnings("error")


class Coin:
    """From state 0, the one action stays and pays 1 with probability ¾, and otherwise moves to 1 and back."""

    def __init__(self, stay=0.75, pay=1.0, noise=0.0, ends=False):
        self.P = {0: {0: [(0.75, 0, 1.0, False), (0.25, 1, 0.0, False)]}, 1: {0: [(1.0, 0, 0.0, False)]}}
        self.stay, self.pay, self.noise, self.ends = stay, pay, noise, ends

    def reset(self, seed=None):
        self.s, self.rng = 0, np.random.default_rng(seed)
        return self.observe(), {}

    def observe(self):
        return self.s

    def step(self, action):
        before, self.s = self.s, int(self.s == 0 and self.rng.random() >= self.stay)
        reward = (self.pay if before == self.s else 0.0) + self.noise * self.rng.normal()
        return self.observe(), reward, self.ends and self.s == 1, False, {}


class OneHot(Coin):
    def observe(self):
        return np.eye(2)[self.s]


class Blind(Coin):
    def observe(self):
        return 0


@pytest.mark.parametrize("rainy", [False, True])
def test_a_fickle_passenger_is_refused(rainy):
    with pytest.raises(InputError, match=r"TaxiEnv contradicts its table.*probability 0"):
        from_gymnasium(toy_text.TaxiEnv(fickle_passenger=True, is_rainy=rainy), 0.9)


@pytest.mark.parametrize(
    ("make", "states"),
    [
        (lambda: toy_text.TaxiEnv(is_rainy=True), 501),
        (lambda: gymnasium.make("FrozenLake8x8-v1"), 65),
        (lambda: gymnasium.make("FrozenLake-v1", is_slippery=False, render_mode="human"), 17),
        (lambda: toy_text.CliffWalkingEnv(is_slippery=True), 49),
        (Coin, 2),
        (OneHot, 2),
        (Blind, 2),
    ],
)
def test_an_honest_environment_loads(make, states):
    assert states == from_gymnasium(make(), 0.9).S


@pytest.mark.parametrize("kind", [Coin, OneHot])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"stay": 0.6}, r"state 1 in \d+ of \d+ tries, where P gives probability 0.25"),
        ({"pay": 2.0}, "pays 1.5 on average, where P says 0.75"),
        ({"ends": True}, "the end of the episode, which P gives probability 0"),
    ],
)
def test_each_kind_of_contradiction_is_named(kind, fault, message):
    with pytest.raises(InputError, match=message):
        from_gymnasium(kind(**fault), 0.9)


def test_a_table_may_list_mean_rewards():
    env = Coin()
    env.P[0][0] = [(0.75, 0, 0.75, False), (0.25, 1, 0.75, False)]
    assert from_gymnasium(env, 0.9).r[0, 0] == 0.75
    with pytest.warns(UserWarning, match="taken as their means"):
        assert from_gymnasium(Coin(noise=1.0), 0.9).r[0, 0] == 0.75


def test_the_users_environment_and_generators_are_left_alone():
    env = gymnasium.make("FrozenLake-v1")
    env.reset(seed=5)
    env.step(1)
    before = pickle.dumps((vars(env.unwrapped), np.random.get_state()))  # noqa: NPY002
    from_gymnasium(env, 0.9)
    assert pickle.dumps((vars(env.unwrapped), np.random.get_state())) == before  # noqa: NPY002


def test_an_environment_that_cannot_be_copied_loads_with_a_warning():
    env = Coin()
    env.lock = threading.Lock()
    with pytest.warns(UserWarning, match="could not be compared with step"):
        assert from_gymnasium(env, 0.9).S == 2
