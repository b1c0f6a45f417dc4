"""Trains a tiny language model in JAX, compiled once for each of a few shapes known in advance.

python examples/jax_fixed_shapes.py RUN_FOLDER
"""

import json
import sys
from pathlib import Path

import jax
import jax.numpy as jnp

from utterset import Batching, registry
from utterset.demo import demo_trees


def loss_of(logits, batch):
    predicted = jax.nn.log_softmax(logits[batch["decoder_inputs"]])
    scores = jnp.take_along_axis(predicted, batch["targets"][..., None], -1)[..., 0]
    return -(scores * batch["loss_weights"]).sum() / batch["loss_weights"].sum()


@jax.jit
def train(logits, batch):
    loss, gradient = jax.value_and_grad(loss_of)(logits, batch)
    return logits - 20 * gradient, loss


def shape_of(batch):
    return batch["inputs"].shape, batch["targets"].shape


def main(folder: Path) -> None:
    problem = registry.problem("parsing_english_ptb8k")
    problem.prepare(folder / "data", source=demo_trees())
    size = problem.get_hparams().vocab_size["targets"]
    logits = jnp.zeros((size, size))

    # On several hosts, add rank=jax.process_index() and world_size=jax.process_count(), and join
    # the hosts' batches with jax.make_array_from_process_local_data: one may be all fillers.
    batching = Batching(max_tokens=512, fixed_shapes=2, epochs=3)
    plan = problem.batch_plan("train", batching=batching, batch_format="encoder_decoder")
    compiled = {shape_of(b): train.lower(logits, b).compile() for b in plan.blank_batches()}

    for step, batch in enumerate(plan):
        logits, loss = compiled[shape_of(batch)](logits, batch)
        print(json.dumps({"step": step, "loss": float(loss), "shape": batch["targets"].shape}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
