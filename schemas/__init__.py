"""Records, batches, settings and errors: what every other folder agrees on."""
