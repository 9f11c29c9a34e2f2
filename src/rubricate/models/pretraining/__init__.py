"""Training an encoder on a corpus: by domain adaptation, from scratch, or by distillation."""
