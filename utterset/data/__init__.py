"""From a problem's spec to its data: preparing it, opening it, and planning its batches."""
