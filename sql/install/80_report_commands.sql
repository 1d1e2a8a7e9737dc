-- What the etlantic command calls, beside the functions of each topic.

-- A name without "*" is looked up as a reference's is.  Gives patterns as they are matched.
CREATE OR REPLACE FUNCTION etlantic.patterns(subjects text[]) RETURNS text[]
    AS 'MODULE_PATHNAME', 'etl_patterns' LANGUAGE c STABLE STRICT;
CREATE OR REPLACE FUNCTION etlantic.matches(subject text, patterns text[]) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_matches' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- The reference that names a subject whatever is on the search path.
CREATE OR REPLACE FUNCTION etlantic.reference(subject text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN subject COLLATE "C" ~ '^("[^"]*"|[^".:(])+$' THEN 'schema:' || subject ELSE subject END;

CREATE OR REPLACE FUNCTION etlantic.has_fields(subject_kind text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN subject_kind = ANY ('{table,view,materialized_view,foreign_table,outside}'::text[]);

-- The recorded subjects that match, and of which the caller may see some version.
CREATE OR REPLACE FUNCTION etlantic.matching_subjects(patterns text[]) RETURNS text[]
    AS 'MODULE_PATHNAME', 'etl_matching_subjects' LANGUAGE c STABLE STRICT;

-- The masked rows of a view, and of the function etlantic.unmasked_<source>("references", most).
CREATE OR REPLACE FUNCTION etlantic.redacted(source text) RETURNS SETOF jsonb
    AS 'MODULE_PATHNAME', 'etl_redacted' LANGUAGE c STABLE STRICT;
CREATE OR REPLACE FUNCTION etlantic.redacted(source text, "references" text[], most integer DEFAULT 0)
    RETURNS SETOF jsonb AS 'MODULE_PATHNAME', 'etl_redacted' LANGUAGE c STABLE STRICT;

-- The masked rows of etlantic.unmasked_matching_<source>(names, most).  The names are those that
-- match after masking, so that no pattern can confirm a guess; NULL stands for all.
CREATE OR REPLACE FUNCTION etlantic.redacted_matching(source text, patterns text[], most integer DEFAULT 0)
    RETURNS SETOF jsonb AS 'MODULE_PATHNAME', 'etl_redacted_matching' LANGUAGE c STABLE STRICT;

-- Whether "redacted" is the only right that the caller was granted.
CREATE OR REPLACE FUNCTION etlantic.reads_masked() RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_reads_masked' LANGUAGE c STABLE;

CREATE OR REPLACE FUNCTION etlantic.constraints(observation schema_observation)
    RETURNS TABLE (kind text, name text, definition text)
    AS 'MODULE_PATHNAME', 'etl_constraints' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- The relations that etl_watch() covers, or would by default.
CREATE OR REPLACE FUNCTION etlantic.watched_relations(patterns text[])
    RETURNS TABLE (subject text, relation regclass)
    AS 'MODULE_PATHNAME', 'etl_watched_relations' LANGUAGE c STABLE STRICT;

-- The subjects that are no tables or views, and those that patterns with a time select.
CREATE OR REPLACE FUNCTION etlantic.watched_objects(patterns text[])
    RETURNS TABLE (subject text, observation schema_observation)
    AS 'MODULE_PATHNAME', 'etl_watched_objects' LANGUAGE c STABLE STRICT;
CREATE OR REPLACE FUNCTION etlantic.recorded_schemas(patterns text[])
    RETURNS TABLE (subject text, observation schema_observation)
    AS 'MODULE_PATHNAME', 'etl_recorded_schemas' LANGUAGE c STABLE STRICT;

-- An absent subject has no row.  A NULL observation is unstated: the history does not tell.
CREATE OR REPLACE FUNCTION etlantic.selected_schemas(patterns text[])
    RETURNS TABLE (subject text, observation schema_observation)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT w.subject, etl_schema_inspect(w.relation)
    FROM etlantic.watched_relations(patterns) w
    UNION ALL
    SELECT * FROM etlantic.watched_objects(patterns)
    UNION ALL
    SELECT * FROM etlantic.recorded_schemas(patterns)
    UNION ALL
    SELECT s.subject, etl_schema(s.subject || '@latest')
    FROM unnest(etlantic.matching_subjects(patterns)) s (subject)
    WHERE s.subject COLLATE "C" ~ '^[A-Za-z0-9+.-]+://';
END;

CREATE OR REPLACE FUNCTION etlantic.present_schemas(patterns text[])
    RETURNS TABLE (subject text, observation schema_observation)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT * FROM (SELECT * FROM etlantic.selected_schemas(patterns) OFFSET 0) s
    WHERE s.observation IS NOT NULL;
END;

-- Any name but a plain one gets a hash, so no two files differ only in case or in what was cut.
CREATE OR REPLACE FUNCTION etlantic.snapshot_file(subject text) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    RETURN CASE WHEN subject COLLATE "C" ~ '^[a-z0-9_]+\.[a-z0-9_]+$' THEN subject
                ELSE ltrim(left(regexp_replace(translate(subject, '"', '') COLLATE "C",
                                               '[^A-Za-z0-9_.]+', '_', 'g'), 100) || '-', '.-')
                     || left(encode(sha256(convert_to(subject, CASE getdatabaseencoding()
                            WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END)), 'hex'), 12)
           END || '.json';

CREATE OR REPLACE FUNCTION etlantic.snapshot_text(observation schema_observation) RETURNS text
    AS 'MODULE_PATHNAME', 'etl_snapshot_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION etlantic.read_snapshot(files text[], documents bytea[])
    RETURNS TABLE (file text, subject text, observation schema_observation)
    AS 'MODULE_PATHNAME', 'etl_read_snapshot' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE OR REPLACE FUNCTION etl_schema_snapshot(subjects text[] DEFAULT '{*}')
    RETURNS TABLE (subject text, file text, document text)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT p.subject, etlantic.snapshot_file(p.subject), etlantic.snapshot_text(p.observation)
    FROM etlantic.present_schemas(etlantic.patterns(subjects)) p
    ORDER BY p.subject COLLATE "C";
END;
COMMENT ON FUNCTION etl_schema_snapshot IS
    'Each subject as a file for version control, the same in every database of that shape';

-- A NULL side is absent.
CREATE OR REPLACE FUNCTION etlantic.difference(baseline schema_observation, candidate schema_observation,
                                               no_owner boolean, no_privileges boolean) RETURNS change_set
    AS 'MODULE_PATHNAME', 'etl_difference' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE OR REPLACE FUNCTION etlantic.is_whole(observation schema_observation) RETURNS boolean
    AS 'MODULE_PATHNAME', 'etl_is_whole' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

-- A subject without a file is new only if the files could have had it: it must match the patterns
-- that they were written for, and release 0.1.0 wrote only those that have fields, and no
-- detached partition.
CREATE OR REPLACE FUNCTION etl_schema_compare(files text[], documents bytea[], subjects text[],
                                              no_owner boolean, no_privileges boolean,
                                              written_for text[] DEFAULT '{*}')
    RETURNS TABLE (subject text, kind text, path text, before text, after text, impact drift_impact,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text, file text)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH given AS MATERIALIZED (SELECT * FROM etlantic.read_snapshot(files, documents))
    SELECT subject, c.kind, c.path, c.before, c.after, c.impact, c.breaks_readers, c.breaks_writers,
           c.risks, c.confidence, c.note, c.remediation, old.file
    FROM (SELECT * FROM given f
          WHERE etlantic.matches(f.subject, (SELECT etlantic.patterns(subjects)))) old
         FULL JOIN etlantic.selected_schemas(etlantic.patterns(subjects)) new USING (subject),
         etl_changes(etlantic.difference(old.observation, new.observation, no_owner, no_privileges))
             WITH ORDINALITY c
    WHERE (new.subject IS NULL OR new.observation IS NOT NULL)
      AND (old.subject IS NOT NULL
           OR etlantic.matches(subject, written_for)
              AND ((SELECT bool_and(etlantic.is_whole(f.observation)) FROM given f
                    WHERE f.subject COLLATE "C" !~ '^[A-Za-z0-9+.-]+://') IS NOT false
                   OR etlantic.has_fields(etlantic.subject_kind(subject))
                      AND subject NOT IN (SELECT p.subject FROM etlantic.former_partitions p)))
    ORDER BY subject COLLATE "C", c.ordinality;
END;
COMMENT ON FUNCTION etl_schema_compare(text[], bytea[], text[], boolean, boolean, text[]) IS
    'The changes since etl_schema_snapshot gave these files, with the options of pg_dump';

CREATE OR REPLACE FUNCTION etl_schema_compare(files text[], documents bytea[], subjects text[] DEFAULT '{*}')
    RETURNS TABLE (subject text, kind text, path text, before text, after text, impact drift_impact,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text, file text)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT * FROM etl_schema_compare(files, documents, subjects, false, false);
END;
COMMENT ON FUNCTION etl_schema_compare(text[], bytea[], text[]) IS
    'The changes since etl_schema_snapshot gave these files';

-- Only what both patterns cover is compared.
CREATE OR REPLACE FUNCTION etl_database_diff(baseline text, candidate text DEFAULT '*',
                                             no_owner boolean DEFAULT false,
                                             no_privileges boolean DEFAULT false)
    RETURNS TABLE (subject text, kind text, path text, before text, after text, impact drift_impact,
                   breaks_readers boolean, breaks_writers boolean, risks text[], confidence text,
                   note text, remediation text)
    LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT subject, c.kind, c.path, c.before, c.after, c.impact, c.breaks_readers, c.breaks_writers,
           c.risks, c.confidence, c.note, c.remediation
    FROM etlantic.selected_schemas(etlantic.patterns(ARRAY[baseline])) old
         FULL JOIN etlantic.selected_schemas(etlantic.patterns(ARRAY[candidate])) new USING (subject),
         etl_changes(etlantic.difference(old.observation, new.observation, no_owner, no_privileges))
             WITH ORDINALITY c
    WHERE (old.subject IS NULL OR old.observation IS NOT NULL)
      AND (new.subject IS NULL OR new.observation IS NOT NULL)
      AND etlantic.matches(subject, (SELECT etlantic.patterns(ARRAY[baseline])))
      AND etlantic.matches(subject, (SELECT etlantic.patterns(ARRAY[candidate])))
    ORDER BY subject COLLATE "C", c.ordinality;
END;
COMMENT ON FUNCTION etl_database_diff IS 'The changes between two patterns, each now or with @TIME';

-- NULL stands for all subjects.  Of the named ones, only those that changed last can count.
CREATE OR REPLACE FUNCTION etlantic.latest_versions(names text[], most integer) RETURNS SETOF etlantic.history
    LANGUAGE sql STABLE SET jit = off
BEGIN ATOMIC
    (SELECT * FROM etlantic.history WHERE names IS NULL ORDER BY id DESC LIMIT most)
    UNION ALL
    SELECT h.*
    FROM (SELECT v.id
          FROM (SELECT name FROM unnest(names) name
                ORDER BY (SELECT id FROM etlantic.version_log WHERE subject = name
                          ORDER BY version DESC LIMIT 1) DESC NULLS LAST LIMIT most) s,
               LATERAL (SELECT id FROM etlantic.version_log WHERE subject = s.name
                        ORDER BY version DESC LIMIT most) v
          ORDER BY v.id DESC LIMIT most) l,
         LATERAL (SELECT * FROM etlantic.history WHERE id = l.id OFFSET 0) h;
END;

CREATE OR REPLACE FUNCTION etlantic.unmasked_matching_history(names text[], most integer) RETURNS SETOF jsonb
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT to_jsonb(h) FROM etlantic.latest_versions(names, most) h;
END;

CREATE OR REPLACE FUNCTION etlantic.unmasked_matching_changes(names text[], most integer) RETURNS SETOF jsonb
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT to_jsonb(c) FROM etlantic.latest_versions(names, most) h,
         LATERAL (SELECT * FROM etlantic.changes a
                  WHERE a.subject = h.subject AND a.version = h.version OFFSET 0) c;
END;

CREATE OR REPLACE FUNCTION etl_schema_history(subjects text[] DEFAULT '{*}', versions integer DEFAULT 100)
    RETURNS TABLE (subject text, version integer, observed_at timestamptz, actor text, mode text,
                   environment text, fingerprint text, impact text, action text, state text,
                   changes json)
    LANGUAGE sql STABLE STRICT SET jit = off
BEGIN ATOMIC
    WITH latest AS (
        SELECT * FROM etlantic.latest_versions(
            CASE WHEN '*' <> ALL (etlantic.patterns(subjects))
                 THEN etlantic.matching_subjects(etlantic.patterns(subjects)) END, versions)
        WHERE NOT etlantic.reads_masked()
        UNION ALL
        SELECT a.* FROM etlantic.redacted_matching('history', etlantic.patterns(subjects), versions) r,
             jsonb_populate_record(NULL::etlantic.history, r) a
        WHERE etlantic.reads_masked()),
    changed AS (
        SELECT c.* FROM latest h,
             LATERAL (SELECT * FROM etlantic.changes a
                      WHERE a.subject = h.subject AND a.version = h.version OFFSET 0) c
        WHERE NOT etlantic.reads_masked()
        UNION ALL
        SELECT c.* FROM etlantic.redacted_matching('changes', etlantic.patterns(subjects), versions) r,
             jsonb_populate_record(NULL::etlantic.changes, r) c
        WHERE etlantic.reads_masked())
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
-- It groups and does not join, because with no estimates a join would be a nested loop.  A change that
-- comes as text names the role that lost a privilege only in its wording.
CREATE OR REPLACE FUNCTION etlantic.consumers_of(changes jsonb) RETURNS TABLE (item integer, consumers text[])
    LANGUAGE sql STRICT
BEGIN ATOMIC
    WITH given AS (
        SELECT e.ordinality::integer - 1 AS item, c.*
        FROM jsonb_array_elements(changes) WITH ORDINALITY e,
             jsonb_to_record(e.value) c (subject text, kind text, path text, before text,
                                         after text, impact text, risks jsonb)
        WHERE etlantic.holds('read', c.subject) OR c.subject IS NOT NULL AND etlantic.readable(c.subject))
    SELECT unnest(m.items), m.consumers
    FROM (SELECT array_agg(u.item) FILTER (WHERE u.item IS NOT NULL) AS items,
                 array_agg(DISTINCT u.consumer COLLATE "C") FILTER (WHERE u.item IS NULL) AS consumers
          FROM (SELECT g.subject, g.kind, g.path, g.item, NULL AS consumer FROM given g
                UNION ALL
                SELECT s.subject, i.kind, i.path, NULL, i.consumer
                FROM (SELECT a.subject, jsonb_agg(DISTINCT to_jsonb(a) - 'item' - 'subject') AS list
                      FROM given a GROUP BY 1) s,
                     etl_schema_impact(
                         jsonb_build_object('subject', s.subject, 'changes', s.list)::change_set) i
                WHERE i.verdict <> 'unaffected') u
          GROUP BY u.subject, u.kind, coalesce(u.path, '')) m
    WHERE m.consumers IS NOT NULL
    UNION ALL
    SELECT g.item, grantee
    FROM given g, regexp_match(g.before COLLATE "C", '^GRANT [^"]* TO ((?:"[^"]*")+|[^ :]+)') grantee
    WHERE g.kind IN ('privilege_lost', 'privilege_revoked') AND grantee IS NOT NULL;
END;

-- From this call on, the transaction can only roll back.
CREATE OR REPLACE FUNCTION etlantic.forbid_commit() RETURNS void
    AS 'MODULE_PATHNAME', 'etl_forbid_commit' LANGUAGE c;

-- Whether a commit would be refused, given the approvals and windows that there are.
CREATE OR REPLACE FUNCTION etlantic.pending_decision(OUT refused boolean, OUT blocked boolean,
                                           OUT remarks text[])
    AS 'MODULE_PATHNAME', 'etl_pending_clearance' LANGUAGE c;

-- Records the subjects of another PostgreSQL server.  One without an observation is gone.
CREATE OR REPLACE FUNCTION etlantic.record_source(source_prefix text, source_names text[],
        observations schema_observation[], baselines text[])
    RETURNS TABLE (subject text, version integer, problem text)
    AS 'MODULE_PATHNAME', 'etl_record_source_subjects' LANGUAGE c STRICT;

-- Records a table of another server as release 0.1.0 did, from its rows of
-- information_schema.columns.  Without rows the table is gone, and loses its fields.
CREATE OR REPLACE FUNCTION etlantic.record_table(name text, columns text)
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

-- The consumers that a notification's change affects.  A refusal keeps only their names, so their
-- owners are those of today.
CREATE OR REPLACE FUNCTION etlantic.notified_consumers(event text, subject text, version integer, request text)
    RETURNS TABLE (name text, owner text) LANGUAGE sql STABLE ROWS 5
BEGIN ATOMIC
    SELECT i.consumer, i.owner FROM etlantic.impacts i
    WHERE $1 <> 'schema_refused' AND i.subject = $2 AND i.version = $3 AND i.verdict <> 'unaffected'
    UNION
    SELECT c.name, known.owner
    FROM (SELECT unnest(r.consumers) AS name FROM etlantic.refusals r
          WHERE $1 = 'schema_refused' AND r.subject = $2 AND r.request = $4) c
         LEFT JOIN (SELECT l.consumer, l.owner FROM etlantic.lineage l
                    UNION
                    SELECT format('%s.%I', relnamespace::regnamespace, relname), pg_get_userbyid(relowner)
                    FROM pg_class WHERE relkind IN ('v', 'm')) known ON known.consumer = c.name;
END;
