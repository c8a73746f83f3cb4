"""What a model predicts, and the loss that fits it. A family is one file here and an entry in the registry."""
