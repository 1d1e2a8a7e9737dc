-- What every table of evidence is made of.  docs/internals.md explains the design.

-- A role by OID, with the name and OID that it had.  A dump names it only while it exists.
CREATE TYPE etlantic.role;
CREATE FUNCTION etlantic.role_in(cstring) RETURNS etlantic.role
    AS 'MODULE_PATHNAME', 'etl_role_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.role_out(etlantic.role) RETURNS cstring
    AS 'MODULE_PATHNAME', 'etl_role_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.role_recv(internal) RETURNS etlantic.role
    AS 'MODULE_PATHNAME', 'etl_role_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION etlantic.role_send(etlantic.role) RETURNS bytea
    AS 'MODULE_PATHNAME', 'etl_role_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE TYPE etlantic.role (
    INPUT = etlantic.role_in, OUTPUT = etlantic.role_out,
    RECEIVE = etlantic.role_recv, SEND = etlantic.role_send,
    INTERNALLENGTH = VARIABLE, STORAGE = main);
CREATE FUNCTION etlantic.role_name(etlantic.role) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_role_name' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
-- NULL once the role is dropped.
CREATE FUNCTION etlantic.role_oid(etlantic.role) RETURNS oid
    AS 'MODULE_PATHNAME', 'etl_role_oid' LANGUAGE c STABLE STRICT PARALLEL SAFE;

-- Only a superuser can write or print one.  It has no operators or casts.
CREATE TYPE etlantic.secret;
CREATE FUNCTION etlantic.secret_in(cstring) RETURNS etlantic.secret
    AS 'MODULE_PATHNAME', 'etl_secret_in' LANGUAGE c STABLE STRICT;
CREATE FUNCTION etlantic.secret_out(etlantic.secret) RETURNS cstring
    AS 'MODULE_PATHNAME', 'etl_secret_out' LANGUAGE c STABLE STRICT;
CREATE FUNCTION etlantic.secret_recv(internal) RETURNS etlantic.secret
    AS 'MODULE_PATHNAME', 'etl_secret_recv' LANGUAGE c STABLE STRICT;
CREATE FUNCTION etlantic.secret_send(etlantic.secret) RETURNS bytea
    AS 'MODULE_PATHNAME', 'etl_secret_send' LANGUAGE c STABLE STRICT;
CREATE TYPE etlantic.secret (
    INPUT = etlantic.secret_in, OUTPUT = etlantic.secret_out,
    RECEIVE = etlantic.secret_recv, SEND = etlantic.secret_send,
    INTERNALLENGTH = VARIABLE, STORAGE = plain);

-- The first columns of every signed table.  etl_evidence_append() fills them.
CREATE TYPE etlantic.evidence AS (
    id          bigint,
    recorded_at timestamptz,
    lane        integer,
    key_id      integer,
    signature   bytea,
    actor       etlantic.role,
    actor_role  etlantic.role
);

-- Who may see a row.  Given less, it looks up the version, or the latest one.
CREATE FUNCTION etlantic.readable(subject text, version integer DEFAULT NULL,
                                  owner etlantic.role DEFAULT NULL) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_readable' LANGUAGE c STABLE PARALLEL SAFE COST 5;
-- The same for a row that may have no version: it belongs to whoever had the name at its time.
CREATE FUNCTION etlantic.readable_at(subject text, version integer, at timestamptz) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_readable_at' LANGUAGE c STABLE PARALLEL SAFE COST 20;
-- For what stays with a name: its holder sees it, unless it dates from another role's table.
CREATE FUNCTION etlantic.held(subject text, version integer) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_held' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 5;
CREATE FUNCTION etlantic.held_at(subject text, at timestamptz, is_retirement boolean DEFAULT false)
    RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_held_at' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 5;
-- Whether a grant gives the current role this right over a subject, or over a whole pattern.
CREATE FUNCTION etlantic.holds("right" text, subjects text) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_holds' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 5;
CREATE FUNCTION etlantic.acts_as(etlantic.role) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_acts_as' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION etlantic.guard_table() RETURNS trigger
    AS 'MODULE_PATHNAME', 'etl_guard_table' LANGUAGE c;
CREATE FUNCTION etlantic.discard_replicated() RETURNS trigger
    AS 'MODULE_PATHNAME', 'etl_discard_replicated' LANGUAGE c;

-- Makes a table one of ours: dumped, guarded, kept out of replication, and readable by the roles
-- for which "visible" holds.  A signed table, whose name ends in _log, gets its indexes too.
CREATE PROCEDURE etlantic.adopt_table(name text, visible text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF name LIKE '%\_log' THEN
        EXECUTE format('ALTER TABLE etlantic.%I ADD PRIMARY KEY (id)', name);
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
    PERFORM pg_extension_config_dump(format('etlantic.%I', name), '');
END
$$;

CREATE TABLE etlantic.signing_keys (
    key_id     integer PRIMARY KEY,
    created_at timestamptz NOT NULL,
    secret     etlantic.secret NOT NULL
);
CALL etlantic.adopt_table('signing_keys', 'false');

CREATE FUNCTION etl_key_rotate() RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_key_rotate IS 'Signs new evidence with a new key; older rows still verify';

CREATE FUNCTION etl_history_verify(seal text DEFAULT NULL)
    RETURNS TABLE (code text, evidence text, id bigint, subject text, version integer, detail text)
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
COMMENT ON FUNCTION etl_history_verify IS 'One row for each problem in the evidence';

CREATE FUNCTION etl_history_seal() RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
COMMENT ON FUNCTION etl_history_seal IS 'A short text that pins all evidence so far';
