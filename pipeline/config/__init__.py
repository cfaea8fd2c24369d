"""Options, and the recipe files that hold them."""
