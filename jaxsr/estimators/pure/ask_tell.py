"""`AskTell`: the search, for a fitness that the user computes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsr.engine.formulas import Formulas
from jaxsr.estimators.pure.told_front import Tidier, told_front
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Front
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.skeleton import tree_to_node
from jaxsr.search import asking
from jaxsr.search.settings import Settings


@dataclass(frozen=True)
class AskTell:
    """Made by `Search.ask_tell`. All but `expressions` and `front` run under `jit` and `vmap`.

    A loss is never negative, and lower is better. A formula whose loss is NaN or infinite loses.
    """

    settings: Settings
    names: tuple[str, ...]
    limits: Limits = field(hash=False)

    def init(self, key: Array) -> asking.State:
        return asking.init(self.settings, len(self.names), key)

    def ask(self, state: asking.State) -> tuple[asking.State, Formulas]:
        """A generation of formulas. `tune` and `tell` need the state that comes with them."""
        return asking.ask(self.settings, len(self.names), state)

    def tune(
        self, state: asking.State, formulas: Formulas, fitness: Callable[[Formulas], Any]
    ) -> tuple[Formulas, Float[Array, " formulas"]]:
        """The formulas, with the constants of the most promising fitted, and all their losses.

        `fitness` takes one formula. It returns an array of residuals, whose mean square is the
        loss; or, if the search has an `optimizer`, it may return the loss itself.
        """
        self._check_generation(state, formulas)
        outcome = jax.eval_shape(lambda formulas: fitness(formulas[0]), formulas)
        is_real = hasattr(outcome, "dtype") and jnp.issubdtype(outcome.dtype, jnp.floating)
        if not is_real or not outcome.size:
            raise ValueError(f"fitness must return one array of real numbers, not {outcome}.")
        if not outcome.ndim and not self.settings.descent:
            raise ValueError(
                "fitness returned a single loss, but Gauss-Newton steps need residuals. Return "
                "the array of residuals, or give Search an optimizer, such as optax.lbfgs()."
            )
        return asking.tune(self.settings, len(self.names), state, formulas, fitness)

    def tell(self, state: asking.State, formulas: Formulas, losses: Any) -> asking.State:
        """Admit the formulas last asked for, whose constants may have been changed since."""
        self._check_generation(state, formulas)
        with np.errstate(over="ignore"):
            losses = jnp.asarray(losses, jnp.float32)
        if losses.shape != formulas.size.shape:
            raise ValueError(
                f"losses must have shape {formulas.size.shape}, one for each formula, "
                f"not {losses.shape}."
            )
        state = asking.tell(self.settings, self.limits.required, state, formulas, losses)
        if not isinstance(state.lowest, jax.core.Tracer):
            _refuse_negative(state.lowest)
        return state

    def step(
        self, state: asking.State, fitness: Callable[[Formulas], Any]
    ) -> tuple[asking.State, Float[Array, ""]]:
        """`ask`, `tune` and `tell`. Also gives the lowest loss so far."""
        state, formulas = self.ask(state)
        state = self.tell(state, *self.tune(state, formulas, fitness))
        return state, state.lowest

    def expressions(self, formulas: Formulas) -> list[Expression]:
        """On the host: a batch of formulas as they were bred, to print or to run without JAX."""
        trees, operators = jax.device_get(formulas.trees), self.settings.engine.operators
        roots = (tree_to_node(trees.take(k), operators) for k in range(len(formulas)))
        return [Expression(root, self.names) for root in roots]

    def front(self, state: asking.State, parsimony: float = 0.06) -> Front:
        """On the host: the best formula of each size, with the loss that was told for it.

        To be chosen, a larger formula must lower the loss by the share `parsimony` for each symbol.
        """
        if not 0 <= parsimony < 1:
            raise ValueError(f"parsimony must be at least 0 and below 1, not {parsimony!r}.")
        require_one_state(state.scale.ndim)
        _refuse_negative(state.lowest)
        hall, scale = jax.device_get((state.search.hall, state.scale))
        tidier = Tidier(self.settings.engine.operators, self.names, self.limits)
        return told_front(tidier, hall, float(scale), parsimony)

    def _check_generation(self, state: asking.State, formulas: Formulas) -> None:
        if not isinstance(formulas, Formulas) or formulas.size.shape != (state.valid.size,):
            raise ValueError(f"Pass all {state.valid.size} formulas from ask, not {formulas!r}.")


def require_one_state(batch_axes: int) -> None:
    if batch_axes:
        raise ValueError(
            "front takes one state, not a batch. "
            "Pick one with jax.tree.map(lambda array: array[i], states)."
        )


def _refuse_negative(lowest: Array) -> None:
    if lowest < 0:
        raise ValueError(
            f"A loss of {float(lowest):.4g} was told, but losses are compared by their ratios and "
            "must not be negative. Tell the gap to the best possible value, or exp(loss)."
        )
