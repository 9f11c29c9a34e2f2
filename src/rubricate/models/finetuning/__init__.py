"""Fine-tuning the encoder under the same heads, for the `best` preset."""
