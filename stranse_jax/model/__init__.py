"""A trained model with its labels: predict, score, evaluate, save, load and export."""
