"""A kernel witness on learned features: the trainer put to work for something other than a pointwise network."""

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import safe_divide
from betjax.learning.networks import Embedding, Network
from betjax.learning.training import Batch
from betjax.witnesses.neural import Neural, NeuralState


class DeepKernel(Neural):
    """The mean of `k(x_i, .) - k(y_i, .)` over the replay buffer, for Gaussian kernels k on a network's outputs.

    Training maximises the MMD over its standard deviation, which stands for the power (Liu et al., 2020).

    Attributes:
        bandwidths: Each makes a head of its own.
    """

    network: Network = Embedding()
    bandwidths: tuple[float | Array, ...] = (1.0, 0.3, 0.1)

    def validate(self) -> None:
        self.require("bandwidths", lambda widths: len(widths) and min(widths) > 0, "positive and not empty")

    def heads(self, state: NeuralState, point: PyTree) -> Array:
        def embed(point: PyTree) -> Array:
            return jnp.ravel(self.network.apply(state.weights, state.scaled(point)))

        anchors = jax.vmap(jax.vmap(embed))(state.replay.pairs)
        return self._witness(embed(point), anchors, state.replay.settled(self.block_size))

    def loss(self, state: NeuralState, weights: PyTree, batch: Batch) -> tuple[Array, PyTree]:
        features, weights = self.outputs(state, weights, batch)
        others = jnp.repeat(batch.ages[:, None] != batch.ages, 2, axis=0)  # a pair would vouch for itself
        scores = jax.vmap(self._witness, (0, None, 0))(features, features.reshape(len(batch.ages), 2, -1), others)
        gaps = scores[0::2] - scores[1::2]
        return -jnp.sum(gaps.mean(axis=0) * jax.lax.rsqrt(jnp.mean(gaps**2, axis=0) + 1e-8)), weights

    def _witness(self, features: Array, anchors: Array, counted: Array) -> Array:
        """For each bandwidth, the witness at one point, from the counted ones of `(n, 2, features)` pairs."""
        squares = jnp.sum((anchors.transpose(2, 1, 0) - features[:, None, None]) ** 2, axis=0)
        kernels = jnp.exp(-squares / (2 * jnp.array(self.bandwidths, squares.dtype)[:, None, None] ** 2))
        return safe_divide(jnp.sum((kernels[:, 0] - kernels[:, 1]) * counted, axis=1), counted.sum(dtype=squares.dtype))
