"""Trains a tiny language model under `tf.distribute`, with one rank for each replica.

    python examples/tf_distribute.py RUN_FOLDER

Without GPUs it splits the CPU in two. `replica_batches` serves any strategy as it is.
"""

import json
import sys
from pathlib import Path

import tensorflow as tf

from utterset import Batching, registry
from utterset.demo import demo_trees

STEPS = 12


def replica_batches(problem, context):
    """A worker's replicas take batches from it in turn, so it gives each one's rank in turn."""
    world_size = context.num_replicas_in_sync
    local = world_size // context.num_input_pipelines
    ranks = range(context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local)
    parts = [
        problem.batches(
            "train",
            batching=Batching(batch_size=5, rank=rank, world_size=world_size),
            batch_format="encoder_decoder",
        )
        for rank in ranks
    ]
    return tf.data.Dataset.choose_from_datasets(parts, tf.data.Dataset.range(local).repeat())


def main(folder: Path) -> None:
    kind = "GPU" if tf.config.list_physical_devices("GPU") else "CPU"
    if kind == "CPU":
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices(kind)[0], halves)
    strategy = tf.distribute.MirroredStrategy(tf.config.list_logical_devices(kind))

    problem = registry.problem("parsing_english_ptb8k")
    problem.prepare(folder / "data", source=demo_trees())
    size = problem.get_hparams().vocab_size["targets"]
    with strategy.scope():
        logits = tf.Variable(tf.zeros([size, size]), aggregation=tf.VariableAggregation.SUM)

    def train(batch):
        replica, weights = tf.distribute.get_replica_context(), batch["loss_weights"]
        # Divided by the count over all replicas, the loss does not depend on their number.
        count = replica.all_reduce("sum", tf.reduce_sum(weights))
        with tf.GradientTape() as tape:
            predicted = tf.gather(logits, batch["decoder_inputs"])
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["targets"], predicted)
            loss = tf.reduce_sum(losses * weights) / count
        logits.assign_sub(20 * tf.convert_to_tensor(tape.gradient(loss, logits)))
        return loss

    @tf.function
    def step(iterator):
        batch = next(iterator)
        loss = strategy.reduce("sum", strategy.run(train, [batch]), axis=None)
        return loss, strategy.gather(batch["example_index"], axis=0)

    batches = strategy.distribute_datasets_from_function(lambda c: replica_batches(problem, c))
    iterator = iter(batches)
    for number in range(STEPS):
        loss, indices = step(iterator)
        examples = [index for index in indices.numpy().tolist() if index >= 0]
        print(json.dumps({"step": number, "loss": float(loss), "examples": examples}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
