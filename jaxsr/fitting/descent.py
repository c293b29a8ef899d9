"""An optax optimiser in the place of Gauss-Newton steps."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxsr.engine.engine import Engine
from jaxsr.engine.routes import Route
from jaxsr.fitting.newton import with_constants
from jaxsr.fitting.task import Task
from jaxsr.trees.indexing import pick
from jaxsr.trees.tensors import Trees, choose

UPDATES = 8  # In one turn of the race, where Gauss-Newton takes one step.
_STALLED = 0.999


class Path(NamedTuple):
    """The best constants so far, and where the optimiser stands, which may be uphill of them."""

    constants: Float[Array, "trees constants"]
    loss: Float[Array, " trees"]
    position: Float[Array, "trees constants"]
    memory: Any  # The optimiser's state, for each tree.
    forecast: Float[Array, " trees"]  # The loss after another turn that gains as much as the last.


@dataclass(frozen=True)
class Descent:
    """Each tree has an optimiser's state of its own, and its constants are the parameters."""

    optimizer: Any
    searches_lines: bool = False  # Whether it calls `value_fn`.

    def start(self, trees: Trees, route: Route) -> Path:
        constants = pick(trees.value, route.leaves)
        unknown = jnp.full_like(constants[:, 0], jnp.inf)
        return Path(
            constants, unknown, constants, jax.vmap(self.optimizer.init)(constants), unknown
        )

    def advance(self, engine: Engine, task: Task, trees: Trees, route: Route, path: Path) -> Path:
        def update(tree: Trees, route: Route, *rest: Any) -> tuple[Array, Any]:
            return self.update(_loss_of_one(engine, task, tree, route), *rest)

        def update_if(gains: Array, *lane: Any) -> tuple[Array, Any]:
            return lax.cond(gains, update, lambda *lane: lane[-2:], *lane)

        def once(path: Path, _: None) -> tuple[Path, Array]:
            loss, gradient = _loss_and_gradient(engine, task, trees, route, path.position)
            best = choose(loss < path.loss, (path.position, loss), (path.constants, path.loss))
            lanes = trees, route, loss, gradient, path.position, path.memory
            if self.searches_lines:
                # A line search is longest where nothing is left to gain, and all lanes would wait.
                gains = (loss < _STALLED * path.loss) & (loss > task.floor) & gradient.any(1)
                at_once = None if engine.launcher == "branching" else len(loss)
                moved = lax.map(lambda lane: update_if(*lane), (gains, *lanes), batch_size=at_once)
            else:
                moved = jax.vmap(update)(*lanes)
            return Path(best[0], best[1], moved[0], moved[1], path.forecast), best[1]

        path, record = lax.scan(once, path, length=UPDATES)
        return path._replace(forecast=path.loss * jnp.nan_to_num(path.loss / record[0], nan=1.0))

    def update(
        self, loss_at: Any, loss: Array, gradient: Array, position: Array, memory: Any
    ) -> tuple[Array, Any]:
        import optax

        step, moved = optax.with_extra_args_support(self.optimizer).update(
            gradient, memory, position, value=loss, grad=gradient, value_fn=loss_at
        )
        # In a 64-bit program, some optimisers widen their state.
        return optax.apply_updates(position, step), jax.tree.map(_typed_like, moved, memory)


def _typed_like(new: Any, old: Array) -> Array:
    return new if jnp.result_type(new) == old.dtype else jnp.asarray(new, old.dtype)


def _loss_and_gradient(
    engine: Engine, task: Task, trees: Trees, route: Route, constants: Array
) -> tuple[Array, Array]:
    loss, equations = task.linearise(engine, with_constants(trees, route, constants), route)
    return loss, jnp.where(jnp.isfinite(equations.gradient), -2 * equations.gradient, 0.0)


def _loss_of_one(engine: Engine, task: Task, tree: Trees, route: Route) -> Any:
    """The loss as a function of one tree's constants, for line searches."""
    trees, routes = jax.tree.map(lambda field: field[None], (tree, route))

    @jax.custom_jvp
    def loss_at(constants: Array) -> Array:
        return task.loss(engine, with_constants(trees, routes, constants[None]))[0]

    @loss_at.defjvp
    def slope(constants: tuple[Array], change: tuple[Array]) -> tuple[Array, Array]:
        loss, gradient = _loss_and_gradient(engine, task, trees, routes, constants[0][None])
        return loss[0], jnp.sum(gradient[0] * change[0])

    return lambda constants: loss_at(constants.astype(jnp.float32))


def checked_descent(optimizer: Any) -> Descent:
    """Try a user's optimiser on a parabola."""
    is_pair = all(callable(getattr(optimizer, name, None)) for name in ("init", "update"))
    if not is_pair or isinstance(optimizer, type):
        raise ValueError(
            f"optimizer must be an optax optimiser, such as optax.adam(0.05), not {optimizer!r}."
        )
    try:
        descends, searches_lines = _try_out(Descent(optimizer))
    except Exception as error:  # A user's function may raise anything.
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"optimizer cannot fit a vector of constants ({type(error).__name__}: {reason}). "
            "Its update gets the gradient, its state, the parameters, value, grad and value_fn."
        ) from error
    if not descends:
        raise ValueError(
            "optimizer does not move downhill. Give it a positive learning rate; a transformation "
            "such as optax.scale_by_adam() must be chained with optax.scale_by_learning_rate()."
        )
    return Descent(optimizer, searches_lines)


@lru_cache(maxsize=16)
def _try_out(descent: Descent) -> tuple[bool, bool]:
    """Whether its first move is downhill, and whether it calls `value_fn`."""
    calls: list[None] = []

    def parabola(constants: Array) -> Array:
        calls.append(None)
        return jnp.sum(constants**2)

    def once(carry: tuple[Array, Any], _: None) -> tuple[tuple[Array, Any], Array]:
        moved = descent.update(parabola, jnp.sum(carry[0] ** 2), 2 * carry[0], *carry)
        return moved, jnp.sum(moved[0] - carry[0])

    def first_move() -> Array:
        start = jnp.linspace(1, 2, 6, dtype=jnp.float32)
        moves = lax.scan(once, (start, descent.optimizer.init(start)), length=4 * UPDATES)[1]
        return moves[jnp.argmax(moves != 0)]

    # Compiled apart, so that it also runs inside a user's `jit`.
    return float(jax.jit(first_move).lower().compile()()) < 0, bool(calls)
