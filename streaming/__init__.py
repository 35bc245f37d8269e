"""Sources, stages, the store, alert rules and the two runners."""
