"""The catalogue: stored results, operators, targets, knobs and a file's keys."""
