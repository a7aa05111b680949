"""What users ask for: tensor expressions, the operator library, and workloads."""
