"""Raw human ratings to one label for each translation. `step` is the pass that puts the other modules together."""
