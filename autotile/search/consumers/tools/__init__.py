"""A module here with a `CONSUMER` is a value of `tune --for` and of `export dims --format`."""
