"""Using a published dataset: opening, loading, inspecting, exporting and verifying it."""
