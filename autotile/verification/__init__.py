"""Execute a kernel, and hold its results against the reference evaluator."""

from autotile.verification.verify import verify

__all__ = ["verify"]
