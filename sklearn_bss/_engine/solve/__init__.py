"""From whitened rows and a source model to an unmixing."""
