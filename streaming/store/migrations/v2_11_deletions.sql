ALTER TABLE internal.links ADD COLUMN platform INTEGER NOT NULL DEFAULT 0;

-- Under `--identities none` nothing stored depended on the key, so it may have changed since.
DELETE FROM internal.facts WHERE name = 'key_check' AND EXISTS (
    FROM internal.facts WHERE name = 'identities' AND value = '"none"'
);
