"""What the model is shown, when there is more than it can hold."""
