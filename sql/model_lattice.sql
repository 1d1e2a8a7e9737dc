-- Every verdict of the type lattice on PostgreSQL's types, against real casts of boundary values.
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';

CREATE TABLE types (type text PRIMARY KEY, bounds text[], schema schema_observation);
INSERT INTO types VALUES
    ('smallint', '{-32768,32767}'), ('integer', '{-2147483648,2147483647,16777217}'),
    ('bigint', '{-9223372036854775808,9223372036854775807,9007199254740993}'),
    ('real', '{-3.4028235e38,1e-45,0.1,16777216,NaN,Infinity}'),
    ('float8', '{1.7976931348623157e308,5e-324,0.30000000000000004,NaN,-Infinity}'),
    ('numeric', ARRAY[repeat('9', 1001) || '.' || repeat('9', 1001), 'NaN', 'Infinity']),
    ('text', ARRAY['', repeat('é', 300), 'ab ']), ('varchar', ARRAY['', repeat('é', 300), 'ab ']),
    ('bpchar', ARRAY['', repeat('é', 300)]), ('name', ARRAY[repeat('n', 63)]), ('"char"', '{x}'),
    ('varbit', ARRAY['', repeat('10', 50)]), ('bytea', '{\\x00ff}'), ('boolean', '{t,f}'),
    ('uuid', '{ffffffff-ffff-ffff-ffff-ffffffffffff}'), ('json', '{[1]}'), ('jsonb', '{[1]}'),
    ('money', '{1.25}'), ('oid', '{4294967295}'), ('inet', '{10.0.0.1/8}'), ('cidr', '{10.0.0.0/8}'),
    ('date', '{"4714-11-24 BC",294276-12-31,infinity,-infinity}'),
    ('smallint[]', '{"{-32768,NULL}"}'), ('integer[]', '{"{{2147483647},{0}}"}'), ('text[]', '{"{abc}"}'),
    ('numeric(10,0)[]', '{"{9999999999,NaN}"}'), ('varchar(2)[]', '{"{ab}"}');
INSERT INTO types
SELECT format('numeric(%s,%s)', p, s), ARRAY[top::text, (-top)::text, step::text, 'NaN']
FROM (VALUES (1, 0), (4, 0), (5, 0), (5, 1), (6, 1), (6, 2), (7, 1), (9, 0), (10, 0), (11, 2), (12, 2), (18, 0),
             (19, 0), (20, 2), (21, 2), (3, -2), (8, -2), (2, 4), (4, 4), (1000, 500)) v (p, s),
     LATERAL (SELECT ('1e' || -s)::numeric AS step, (repeat('9', p) || 'e' || -s)::numeric AS top) n;
INSERT INTO types
SELECT format('%s(%s)', kind, n), ARRAY[repeat(unit, n), CASE kind WHEN 'bit' THEN repeat('0', n) WHEN 'varchar' THEN ' ' ELSE '' END]
FROM (VALUES ('varchar', 'é'), ('char', 'é'), ('bit', '1'), ('varbit', '1')) v (kind, unit), unnest('{1,2,200}'::int[]) n;
INSERT INTO types
SELECT format('%s(%s)', kind, n), ARRAY[format(pattern, rtrim('.' || repeat('9', n), '.')), other]
FROM (VALUES ('time', '23:59:59%s', '24:00'), ('timetz', '23:59:59%s+15:59', '00:00-15:59'),
             ('timestamp', '294276-12-31 23:59:59%s', '-infinity'), ('timestamptz', '294276-12-31 23:59:59%s+00', 'infinity'),
             ('interval', '178000000 years 11 months 9 days 01:01:59%s', '-1 day'),
             ('interval day to second', '9 days 01:01:59%s', '-1 day'), ('interval second', '59%s seconds', '0')) v (kind, pattern, other),
     unnest('{0,3,6}'::int[]) n;
INSERT INTO types VALUES
    ('interval year', '{"178000000 years"}'), ('interval month', '{"11 months"}'), ('interval year to month', '{"1 year 11 months"}'),
    ('interval day', '{"2147483647 days"}'), ('interval hour', '{23:00}'), ('interval day to minute', '{"1 day 23:59"}');

DO $$
DECLARE
    each text;
BEGIN
    FOR each IN SELECT type FROM types LOOP
        EXECUTE format('CREATE TABLE probe (v %s)', each);
        UPDATE types SET schema = etl_schema_inspect('probe'::text::regclass) WHERE type = each;
        DROP TABLE probe;
    END LOOP;
END $$;

-- Whether every boundary value comes back from the other type as it was.
CREATE FUNCTION survives(source types, target types) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    same boolean;
BEGIN
    EXECUTE format('SELECT bool_and(b::%1$s::%2$s::%1$s::text = b::%1$s::text) FROM unnest($1) b', source.type, target.type)
        INTO same USING source.bounds;
    RETURN same;
EXCEPTION WHEN data_exception OR cannot_coerce OR feature_not_supported THEN
    RETURN false;
END $$;

CREATE TABLE verdicts AS
SELECT a.type AS source, b.type AS target, c.kind, c.impact, a AS a, b AS b
FROM types a, types b, etl_changes(etl_schema_diff(a.schema, b.schema)) c;

-- Any two types give one change.
SELECT count(*) AS changes, count(DISTINCT (source, target)) AS pairs,
       (SELECT count(*) * (count(*) - 1) FROM types) AS expected FROM verdicts;
SELECT kind, impact, count(*) FROM verdicts GROUP BY 1, 2 ORDER BY 1;

-- Nothing is lost where the verdict is mild.
SELECT source, target, kind FROM verdicts WHERE impact <= 'compatible' AND NOT survives(a, b) ORDER BY 1, 2;

-- Narrowing is the reverse of widening.
SELECT x.source, x.target FROM verdicts x JOIN verdicts y ON (x.source, x.target) = (y.target, y.source)
WHERE (x.kind = 'type_widened') <> (y.kind = 'type_narrowed');

-- Widening is transitive.
SELECT x.source, x.target, y.target FROM verdicts x JOIN verdicts y ON y.source = x.target
JOIN verdicts z ON (z.source, z.target) = (x.source, y.target)
WHERE x.kind = 'type_widened' AND y.kind = 'type_widened' AND z.kind <> 'type_widened';

-- Among exact numbers, strings, timestamps and times, no widening is overlooked.
SELECT source, target, kind FROM verdicts,
     unnest(ARRAY['^(smallint|integer|bigint|numeric)[^]]*$', '^(varchar|text)[^]]*$', '^timestamp\(', '^time\(']) family
WHERE source ~ family AND target ~ family AND impact > 'compatible' AND survives(a, b) ORDER BY 1, 2;

SELECT source, target, kind FROM verdicts WHERE (source, target) IN (
    ('integer', 'text'), ('bigint', 'float8'), ('integer', 'float8'), ('integer', 'real'), ('real', 'numeric'),
    ('timestamp(6)', 'timestamptz(6)'), ('date', 'timestamp(0)'), ('date', 'timestamptz(6)'), ('numeric(1,0)', 'bigint'),
    ('char(2)', 'varchar(2)'), ('bit(1)', 'bit(2)'), ('json', 'jsonb'), ('inet', 'cidr'), ('integer', 'integer[]'),
    ('interval year', 'interval year to month'), ('interval day', 'interval(0)'), ('interval hour', 'interval day'))
ORDER BY 1, 2;

-- The one exception: a date can lie beyond the last timestamp.  The cast then fails, and changes no value.
SELECT '294277-01-01'::date::timestamp;
