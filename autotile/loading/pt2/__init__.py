"""Programs that `torch.export.save` wrote. Only their graph is read, as JSON: no code is run."""
