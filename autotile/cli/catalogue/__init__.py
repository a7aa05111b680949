"""What there is to choose from: stored results, operators, targets, knobs and a file's keys."""
