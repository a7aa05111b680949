"""One search for every compiler: spaces, backends, tuning, and the look-up of winners."""
