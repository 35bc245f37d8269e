-- Format 1 told `Émile` from `émile`, and a stored pseudonym cannot be worked out again.
INSERT INTO internal.facts VALUES ('folds_only_ascii', 'true');
