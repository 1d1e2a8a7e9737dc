-- A diff of wide schemas skips the fields that they share.  Seeded: it finds what a diff of every field finds.
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
CREATE FUNCTION roll(sides int, VARIADIC seed text[]) RETURNS int LANGUAGE sql IMMUTABLE
    RETURN ('x' || left(md5(array_to_string(seed, ' ')), 7))::bit(28)::int % sides;

-- On side 1, some fields meet one of eleven fates.  A long comment keeps a field from being skipped.
CREATE FUNCTION wide(trial int, side int, comment text) RETURNS schema_observation LANGUAGE sql AS $$
WITH field AS (
    SELECT n, roll(12, trial::text, n::text) AS sort,
           CASE WHEN side = 1 THEN roll(11 * (ARRAY[2, 10, 40])[1 + trial % 3], 'fate', trial::text, n::text)
                ELSE -1 END AS fate,
           roll(30, 'new', trial::text, (n / (1 + trial % 20))::text) = 0 AS is_new
    FROM generate_series(1, 90) n),
named AS (
    SELECT *, 'field_number_' || n || CASE WHEN fate = 1 THEN '_renamed' ELSE '' END AS name
    FROM field WHERE fate <> 0 AND (side = 1 OR NOT is_new))
SELECT jsonb_strip_nulls(jsonb_build_object(
    'scope', (ARRAY['0000000000000007', NULL, '000000000000000' || 1 + side, '0000000000000007'])[1 + trial % 4],
    'history_scope', CASE WHEN trial % 4 = 3 THEN '0000000000000007' END,
    'constraints', jsonb_agg(jsonb_build_object(
        'kind', 'unique', 'expression', jsonb_build_object('text', 'UNIQUE ($1)', 'fields', ARRAY[name]))
        ORDER BY n) FILTER (WHERE (sort = 0) <> (fate = 2)),
    'fields', jsonb_agg(jsonb_build_object(
        'name', name, 'comment', comment, 'nullable', fate <> 3,
        'id', n + CASE WHEN fate = 4 OR side = 1 AND trial % 7 = 0 AND n > 60 THEN 100 ELSE 0 END,
        'history_id', n + CASE WHEN fate = 5 OR side = 1 AND trial % 5 = 0 AND n > 70 THEN 100 ELSE 0 END,
        'rewrites', CASE WHEN fate = 6 THEN 1 END,
        'type', CASE WHEN sort = 1 THEN 'struct' WHEN fate = 7 THEN 'int64' ELSE 'int32' END,
        'fields', CASE WHEN sort = 1 THEN jsonb_build_array(
                      jsonb_build_object('name', 'inner', 'type', CASE WHEN fate = 8 THEN 'date' ELSE 'string' END)) END,
        'expression', CASE WHEN (sort = 2) <> (fate = 9) THEN '{"text": "0"}'::jsonb END)
        ORDER BY n + CASE WHEN fate = 10 THEN 5.5 ELSE 0 END)))::schema_observation
FROM named $$;

CREATE TABLE trials AS
SELECT trial, etl_schema_diff(wide(trial, 0, NULL), wide(trial, 1, NULL)) AS abridged,
       etl_schema_diff(wide(trial, 0, repeat('.', 256)), wide(trial, 1, repeat('.', 256))) AS whole
FROM generate_series(1, 240) trial;
SELECT trial FROM trials WHERE abridged::text <> whole::text;

-- The trials reach each kind, and many of them reorder nothing, which would make the diff read every field.
SELECT kind, count(DISTINCT trial) AS trials FROM trials, etl_changes(abridged) GROUP BY kind ORDER BY kind;
