"""The launcher for NVIDIA GPUs. Everything that depends on Mosaic's changing API is here."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxsr.engine.interpreter import Machine, forward, reverse, tape_slots, wanted_by
from jaxsr.engine.maths import KernelMaths
from jaxsr.engine.routes import Route
from jaxsr.engine.xla import Rows
from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import Trees

IS_SUPPORTED = jax.__version_info__ >= (0, 11)
_WARPGROUP = 128


def mosaic(operators: Sequence[Operator], trees: Trees, route: Route | None, X: Array) -> Rows:
    """One warpgroup for each tree, so threads never diverge, with the tape in shared memory."""
    if not IS_SUPPORTED:
        raise NotImplementedError("the GPU kernel needs JAX 0.11, and so Python 3.12, or later")
    from jax.experimental.pallas import mosaic_gpu as plgpu

    (groups, count, nodes), (_, columns, rows) = trees.code.shape, X.shape
    wanted = wanted_by(route)
    slots = tape_slots(nodes, wanted)
    # Even the longest tape then fits the 99 kB of shared memory that consumer cards allow.
    tile = _WARPGROUP * (2 if not wanted and rows % (2 * _WARPGROUP) == 0 else 1)
    tiles = -(-rows // tile)
    layout = plgpu.Layout.WG_STRIDED((tile,), vec_size=tile // _WARPGROUP)

    def read(ref: Any) -> Array:
        return plgpu.load(ref, layout=layout, optimized=False)

    def kernel(code: Any, value: Any, length: Any, X: Any, *refs: Any) -> None:
        *route_refs, out, tape = refs
        t = lax.axis_index("tree")
        g = lax.div(t, jnp.int32(count))
        zero = plgpu.layout_cast(jnp.zeros(tile, jnp.float32), layout)

        def load(_: None, slot: Array) -> Array:
            return read(tape.at[_within(slot, slots)])

        def store(_: None, slot: Array, row: Array) -> None:
            tape[_within(slot, slots)] = row

        def word(i: Array) -> Array:
            return code[t, _within(i, nodes)]

        def one_tile(r: Array, _: None) -> None:
            def column(j: Array) -> Array:
                return read(X.at[g, _within(j, columns), r])

            machine = Machine(operators, KernelMaths(), nodes, wanted, zero, column, load, store)
            steps = lax.min(length[t], jnp.int32(nodes))
            out[t, 0, r] = forward(machine, None, word, lambda i: value[t, i], steps)[1]
            if route_refs:
                edges, moves, _, found = route_refs
                steps = lax.min(moves[t], jnp.int32(nodes))
                reverse(machine, None, word, lambda i: edges[t, i], steps, found[t])
                for k in range(wanted):
                    out[t, 1 + k, r] = read(tape.at[nodes + k])

        lax.fori_loop(jnp.int32(0), jnp.int32(tiles), one_tile, None)

    tiled = jnp.pad(X, ((0, 0), (0, 0), (0, tiles * tile - rows)), mode="edge")
    flat_trees, flat_route = jax.tree.map(lambda a: lax.collapse(a, 0, 2), (trees, route or ()))
    out = plgpu.kernel(
        kernel,
        out_type=jax.ShapeDtypeStruct((groups * count, 1 + wanted, tiles, tile), jnp.float32),
        scratch_types=[plgpu.SMEM((slots, tile), jnp.float32)],
        grid=(groups * count,),  # CUDA allows no more than 65,535 blocks along any other axis.
        grid_names=("tree",),
        compiler_params=plgpu.CompilerParams(
            # Every row has one layout, so a CUDA thread reads back only what it wrote itself.
            unsafe_no_auto_barriers=True,
            lowering_semantics=plgpu.LoweringSemantics.Lane,
        ),
    )(*flat_trees, tiled.reshape(groups, columns, tiles, tile), *flat_route)
    return out.reshape(groups, count, 1 + wanted, -1)[..., :rows]


def _within(index: Array, count: int) -> Array:
    """XLA clamps indices, but the kernel would read out of bounds, which ends a CUDA process."""
    return lax.clamp(jnp.int32(0), jnp.int32(index), jnp.int32(count - 1))
