-- What the etlantic command calls, beside the functions of each topic.

-- A name without "*" is looked up as a reference's is.  Gives patterns as they are matched.
CREATE FUNCTION etlantic.patterns(subjects text[]) RETURNS text[]
    AS 'MODULE_PATHNAME', 'etl_patterns' LANGUAGE c STABLE STRICT;
CREATE FUNCTION etlantic.matches(subject text, patterns text[]) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_matches' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- The masked rows of a view, and of the function etlantic.unmasked_<source>("references", most).
CREATE FUNCTION etlantic.redacted(source text) RETURNS SETOF jsonb
    AS 'MODULE_PATHNAME', 'etl_redacted' LANGUAGE c STABLE STRICT;
CREATE FUNCTION etlantic.redacted(source text, "references" text[], most integer DEFAULT 0)
    RETURNS SETOF jsonb AS 'MODULE_PATHNAME', 'etl_redacted' LANGUAGE c STABLE STRICT;

-- Whether "redacted" is the only right that the caller was granted.
CREATE FUNCTION etlantic.reads_masked() RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_reads_masked' LANGUAGE c STABLE;

CREATE FUNCTION etlantic.constraints(observation schema_observation)
    RETURNS TABLE (kind text, name text, definition text)
    AS 'MODULE_PATHNAME', 'etl_constraints' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- The relations that etl_watch() covers, or would by default.
CREATE FUNCTION etlantic.watched_relations() RETURNS TABLE (subject text, relation regclass)
    AS 'MODULE_PATHNAME', 'etl_watched_relations' LANGUAGE c STABLE;

CREATE FUNCTION etlantic.present_schemas(patterns text[])
    RETURNS TABLE (subject text, observation schema_observation)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT w.subject, etl_schema_inspect(w.relation)
    FROM etlantic.watched_relations() w
    WHERE etlantic.matches(w.subject, patterns)
      AND w.subject NOT IN (SELECT f.subject FROM etlantic.former_partitions f)
    UNION ALL
    SELECT s.subject, etl_schema(s.subject || '@latest')
    FROM (SELECT DISTINCT v.subject FROM etlantic.version_log v
          WHERE v.starts_tenure AND v.subject ~ '^[A-Za-z0-9+.-]+://') s
    WHERE etlantic.matches(s.subject, patterns);
END;

-- Any name but a plain one gets a hash, so no two files differ only in case or in what was cut.
CREATE FUNCTION etlantic.snapshot_file(subject text) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN subject COLLATE "C" ~ '^[a-z0-9_]+\.[a-z0-9_]+$' THEN subject
                ELSE ltrim(left(regexp_replace(translate(subject, '"', '') COLLATE "C",
                                               '[^A-Za-z0-9_.]+', '_', 'g'), 100) || '-', '.-')
                     || left(encode(sha256(convert_to(subject, 'UTF8')), 'hex'), 12)
           END || '.json';

CREATE FUNCTION etlantic.snapshot_text(observation schema_observation) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_snapshot_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION etlantic.read_snapshot(files text[], documents bytea[])
    RETURNS TABLE (file text, subject text, observation schema_observation)
    AS 'MODULE_PATHNAME', 'etl_read_snapshot' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION etl_schema_snapshot(subjects text[] DEFAULT '{*}')
    RETURNS TABLE (subject text, file text, document text)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT p.subject, etlantic.snapshot_file(p.subject), etlantic.snapshot_text(p.observation)
    FROM etlantic.present_schemas(etlantic.patterns(subjects)) p
    ORDER BY p.subject COLLATE "C";
END;
COMMENT ON FUNCTION etl_schema_snapshot IS
    'Each subject as a file for version control, the same in every database of that shape';

CREATE FUNCTION etl_schema_compare(files text[], documents bytea[], subjects text[] DEFAULT '{*}')
    RETURNS TABLE (subject text, kind text, path text, before text, after text, impact drift_impact,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text, file text)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT subject, c.kind, c.path, c.before, c.after, c.impact, c.breaks_readers, c.breaks_writers,
           c.risks, c.confidence, c.note, c.remediation, old.file
    FROM (SELECT * FROM etlantic.read_snapshot(files, documents) f
          WHERE etlantic.matches(f.subject, (SELECT etlantic.patterns(subjects)))) old
         FULL JOIN etlantic.present_schemas(etlantic.patterns(subjects)) new USING (subject),
         etl_changes(CASE
             WHEN old.observation IS NULL THEN '{"changes": [{"kind": "subject_added"}]}'
             WHEN new.observation IS NULL THEN '{"changes": [{"kind": "subject_removed"}]}'
             WHEN old.observation <> new.observation
                 THEN etl_schema_diff(old.observation, new.observation) END) WITH ORDINALITY c
    ORDER BY subject COLLATE "C", c.ordinality;
END;
COMMENT ON FUNCTION etl_schema_compare IS 'The changes since etl_schema_snapshot gave these files';

-- Patterns are matched after masking, so that none can confirm a guess.
CREATE FUNCTION etl_schema_history(subjects text[] DEFAULT '{*}', versions integer DEFAULT 100)
    RETURNS TABLE (subject text, version integer, observed_at timestamptz, actor text, mode text,
                   environment text, fingerprint text, impact text, action text, state text,
                   changes json)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH latest AS (
        (SELECT * FROM etlantic.history a
         WHERE NOT etlantic.reads_masked()
           AND etlantic.matches(a.subject, (SELECT etlantic.patterns(subjects)))
         ORDER BY a.id DESC LIMIT versions)
        UNION ALL
        (SELECT a.* FROM etlantic.redacted('history') r, jsonb_populate_record(NULL::etlantic.history, r) a
         WHERE etlantic.reads_masked()
           AND etlantic.matches(a.subject, (SELECT etlantic.patterns(subjects)))
         ORDER BY a.id DESC LIMIT versions)),
    changed AS (
        SELECT c.* FROM latest h,
             LATERAL (SELECT * FROM etlantic.changes a
                      WHERE a.subject = h.subject AND a.version = h.version OFFSET 0) c
        WHERE NOT etlantic.reads_masked()
        UNION ALL
        SELECT c.* FROM etlantic.redacted('changes') r, jsonb_populate_record(NULL::etlantic.changes, r) c
        WHERE etlantic.reads_masked()
          AND (c.subject, c.version) IN (SELECT h.subject, h.version FROM latest h))
    SELECT h.subject, h.version, h.observed_at, h.actor, h.mode, h.environment, h.fingerprint,
           h.impact, h.action, h.state, coalesce(l.list, '[]')
    FROM latest h LEFT JOIN (
        SELECT c.subject, c.version, json_agg(r ORDER BY c.place) AS list
        FROM (SELECT *, row_number() OVER () AS place FROM changed) c,
             LATERAL (SELECT c.kind, c.path, c.before, c.after, c.impact, c.risks, c.note) r
        GROUP BY 1, 2) l ON (l.subject, l.version) = (h.subject, h.version)
    ORDER BY h.id DESC;
END;
COMMENT ON FUNCTION etl_schema_history IS 'The latest versions with their changes, newest first';

-- For an array of changes, each with its subject: the consumers that each does or may affect.
CREATE FUNCTION etlantic.consumers_of(changes jsonb) RETURNS TABLE (item integer, consumers text[])
    LANGUAGE sql STRICT
BEGIN ATOMIC
    WITH given AS (
        SELECT e.ordinality::integer - 1 AS item, c.*
        FROM jsonb_array_elements(changes) WITH ORDINALITY e,
             jsonb_to_record(e.value) c (subject text, kind text, path text, before text,
                                         after text, impact text, risks jsonb)
        WHERE etlantic.holds('read', c.subject) OR c.subject IS NOT NULL AND etlantic.readable(c.subject))
    SELECT g.item, array_agg(DISTINCT i.consumer COLLATE "C")
    FROM (SELECT a.subject, jsonb_agg(DISTINCT to_jsonb(a) - 'item' - 'subject') AS list
          FROM given a GROUP BY 1) s
         CROSS JOIN etl_schema_impact(
             jsonb_build_object('subject', s.subject, 'changes', s.list)::change_set) i
         JOIN given g ON (g.subject, g.kind, coalesce(g.path, ''))
                       = (s.subject, i.kind, coalesce(i.path, ''))
    WHERE i.verdict <> 'unaffected'
    GROUP BY g.item;
END;

-- From this call on, the transaction can only roll back.
CREATE FUNCTION etlantic.forbid_commit() RETURNS void
    AS 'MODULE_PATHNAME', 'etl_forbid_commit' LANGUAGE c;

-- Whether a commit would be refused, given the approvals and windows that there are.
CREATE FUNCTION etlantic.pending_clearance(OUT refused boolean, OUT blocked boolean,
                                           OUT remarks text[])
    AS 'MODULE_PATHNAME', 'etl_pending_clearance' LANGUAGE c;

-- Records a table of another server from its rows of information_schema.columns.  Without rows
-- the table is gone, which an outside subject can only show by losing its fields.
CREATE FUNCTION etlantic.record_table(name text, columns text)
    RETURNS TABLE (subject text, kind text, path text, before text, after text, impact text,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    known integer := (SELECT max(h.version) FROM etlantic.history h WHERE h.subject = name);
    latest integer := (@extschema@.etl_schema_record(name, coalesce(
        @extschema@.etl_schema_parse(columns, 'information_schema'),
        '{"fields": [], "provenance": {"inspector": "information_schema", "inspector_version": "1",
          "method": "declared", "limitations": ["The table no longer exists."]}}'),
        '{"mode": "monitor"}')).version;
BEGIN
    RETURN QUERY
    SELECT c.subject COLLATE "default", c.kind, c.path, c.before, c.after, c.impact,
           c.breaks_readers, c.breaks_writers, c.risks, c.confidence, c.note, c.remediation
    FROM etlantic.changes c
    WHERE c.subject = name AND c.version = latest AND latest IS DISTINCT FROM known;
END
$$;
