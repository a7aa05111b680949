"""The tile program: its grammar, how it is scheduled, and where its buffers lie."""
