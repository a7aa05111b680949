"""Execute a kernel, and hold its results against the reference evaluator."""

from autotile.compiler.verification.verify import verify, verify_at

__all__ = ["verify", "verify_at"]
