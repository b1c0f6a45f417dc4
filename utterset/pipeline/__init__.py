"""From a store to batches: plan, gather, hand over."""
