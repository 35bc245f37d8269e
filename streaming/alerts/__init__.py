"""Alert rules, their state and the outbox."""
