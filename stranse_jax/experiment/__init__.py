"""A config becomes a run: recipes, stages, devices and the run folder."""
