"""What a build has to do: its job, a survey of each source, units of work, and what can be reused."""
