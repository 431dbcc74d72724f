"""The training loop and the weights store that every model uses."""
