"""The search space of each library operator, as YAML files."""
