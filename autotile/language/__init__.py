"""The users' language: tensor expressions, the operator library, and workloads."""
