"""The bank's schema, as numbered steps. A released step never changes: add another."""

MIGRATIONS: dict[str, tuple[str, ...]] = {
    "0001_cases_versions_reviews": (
        # A probe is a fixed text with its vector. It shows whether today's encoder is the one that was used.
        """CREATE TABLE probes (
            encoder TEXT NOT NULL, text TEXT PRIMARY KEY, vector BYTEA NOT NULL)""",
        # Keyed by the blind text's digest, not by the case, whose blind text changes with axes and releases.
        """CREATE TABLE vectors (
            digest TEXT PRIMARY KEY, vector BYTEA NOT NULL, checksum TEXT NOT NULL)""",
        # One id has several rows once a case has been measured again.
        """CREATE TABLE cases (
            digest TEXT PRIMARY KEY, id TEXT NOT NULL, document TEXT NOT NULL)""",
        "CREATE INDEX cases_by_id ON cases (id)",
        """CREATE TABLE versions (
            number INTEGER PRIMARY KEY, parent INTEGER NOT NULL, staged INTEGER NOT NULL,
            size INTEGER NOT NULL, checksum TEXT NOT NULL,
            note TEXT NOT NULL, author TEXT NOT NULL, time TEXT NOT NULL)""",
        """CREATE TABLE members (
            version INTEGER NOT NULL REFERENCES versions (number), position INTEGER NOT NULL,
            digest TEXT NOT NULL REFERENCES cases (digest), PRIMARY KEY (version, position))""",
        "CREATE INDEX members_by_digest ON members (digest, version)",
        """CREATE TABLE reviews (
            number INTEGER PRIMARY KEY, case_id TEXT NOT NULL,
            version INTEGER NOT NULL REFERENCES versions (number),
            verdict TEXT NOT NULL, reviewer TEXT NOT NULL, time TEXT NOT NULL)""",
        """CREATE TABLE activations (
            number INTEGER PRIMARY KEY, version INTEGER NOT NULL REFERENCES versions (number),
            author TEXT NOT NULL, time TEXT NOT NULL)""",
    ),
    # Cases gain `hide` and `closed`. Stored cases are not rewritten: one without them hides its own axis.
    "0002_reviewed_votes": ("ALTER TABLE reviews ADD COLUMN vote TEXT NOT NULL DEFAULT ''",),
}

DEFERRED = frozenset({"0002_reviewed_votes"})
"""The steps that wait for the first write, so that a read-only bank from an earlier release still opens.

The store's reading queries must work both before and after each of these.
"""
