"""The loops that are written in C, and their loader. They know nothing of models, and mlsgd works without them."""
