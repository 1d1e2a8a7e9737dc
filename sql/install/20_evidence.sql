-- What every table of evidence relies on: row security, guards, keys and verification.

-- Signing calls pgcrypto's library, but none of its SQL.  Requiring that extension would break the
-- tools that create extensions in alphabetical order.
LOAD '$libdir/pgcrypto';

CREATE OR REPLACE FUNCTION etlantic.role_name(etlantic.role) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_role_name' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
-- NULL once the role is dropped.
CREATE OR REPLACE FUNCTION etlantic.role_oid(etlantic.role) RETURNS oid
    AS 'MODULE_PATHNAME', 'etl_role_oid' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- Who may see a row.  Given less, it looks up the version, or the latest one.
CREATE OR REPLACE FUNCTION etlantic.readable(subject text, version integer DEFAULT NULL,
                                  owner etlantic.role DEFAULT NULL) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_readable' LANGUAGE c STABLE PARALLEL SAFE COST 5;
-- The same for a row that may have no version: it belongs to whoever had the name at its time.
CREATE OR REPLACE FUNCTION etlantic.readable_at(subject text, version integer, at timestamptz) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_readable_at' LANGUAGE c STABLE PARALLEL SAFE COST 20;
-- For what stays with a name: its holder sees it, unless it dates from another role's table.
CREATE OR REPLACE FUNCTION etlantic.held(subject text, version integer) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_held' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 5;
CREATE OR REPLACE FUNCTION etlantic.held_at(subject text, at timestamptz, is_retirement boolean DEFAULT false)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_held_at' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 5;
-- Whether a grant gives the current role this right over a subject, or over a whole pattern.
CREATE OR REPLACE FUNCTION etlantic.holds("right" text, subjects text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_holds' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 5;
CREATE OR REPLACE FUNCTION etlantic.acts_as(etlantic.role) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_acts_as' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION etlantic.guard_table() RETURNS trigger
    AS 'MODULE_PATHNAME', 'etl_guard_table' LANGUAGE c;
CREATE OR REPLACE FUNCTION etlantic.discard_replicated() RETURNS trigger
    AS 'MODULE_PATHNAME', 'etl_discard_replicated' LANGUAGE c;

-- Makes a table one of ours: guarded, kept out of replication, and readable by the roles for
-- which "visible" holds.  A signed table, whose name ends in _log, gets its indexes too, and the
-- column for each row's signature scheme, which is NULL in the rows of 0.1.0.
CREATE OR REPLACE PROCEDURE etlantic.adopt_table(name text, visible text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name LIKE '%\_log' THEN
        EXECUTE format('ALTER TABLE etlantic.%I ADD scheme integer, ADD PRIMARY KEY (id)', name);
        IF to_regclass(format('etlantic.%I', name || '_chain')) IS NULL THEN
            EXECUTE format('CREATE INDEX %I ON etlantic.%I (lane, id)', name || '_chain', name);
        END IF;
    END IF;
    EXECUTE format($sql$
        ALTER TABLE etlantic.%1$I ENABLE ROW LEVEL SECURITY, REPLICA IDENTITY NOTHING;
        CREATE POLICY visible ON etlantic.%1$I FOR SELECT USING (%2$s);
        CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON etlantic.%1$I
            EXECUTE FUNCTION etlantic.guard_table();
        CREATE TRIGGER discard_replicated BEFORE INSERT ON etlantic.%1$I
            FOR EACH ROW EXECUTE FUNCTION etlantic.discard_replicated();
        ALTER TABLE etlantic.%1$I
            ENABLE ALWAYS TRIGGER guard, ENABLE REPLICA TRIGGER discard_replicated;
    $sql$, name, visible);
END
$$;

CREATE OR REPLACE FUNCTION etl_key_rotate() RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_key_rotate IS 'Signs new evidence with a new key; older rows still verify';

CREATE OR REPLACE FUNCTION etl_history_verify(seal text DEFAULT NULL)
    RETURNS TABLE (code text, evidence text, id bigint, subject text, version integer, detail text)
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
COMMENT ON FUNCTION etl_history_verify IS 'One row for each problem in the evidence';

CREATE OR REPLACE FUNCTION etl_history_seal() RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
COMMENT ON FUNCTION etl_history_seal IS 'A short text that pins all evidence so far';

-- Whether the current role may see a sink for its own table's sake, and it follows this subject.
CREATE OR REPLACE FUNCTION etlantic.sink_readable(sink text, subject text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_sink_readable' LANGUAGE c STABLE STRICT COST 100;

CREATE OR REPLACE FUNCTION etlantic.announce_truncation() RETURNS trigger
    AS 'MODULE_PATHNAME', 'etl_on_truncation' LANGUAGE c;

CREATE OR REPLACE FUNCTION etlantic.receive_announcement() RETURNS trigger
    AS 'MODULE_PATHNAME', 'etl_receive_announcement' LANGUAGE c;

-- Its name makes it fire before discard_replicated.
CREATE OR REPLACE FUNCTION etlantic.feed_receive() RETURNS trigger
    AS 'MODULE_PATHNAME', 'etl_feed_receive' LANGUAGE c;
