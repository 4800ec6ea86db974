"""From a task folder to packed batches."""
