"""AKG's fused graphs, the `.info` files that MindSpore writes."""
