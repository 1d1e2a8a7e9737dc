-- What a pattern of subjects matches, and which patterns lie within another.
\set ECHO none
\i test/sql/capture.sql
CREATE TEMP TABLE names (subject) AS VALUES
    ('sales'), ('sales.pay'), ('sales."x.pay"'), ('"sales.x"'), ('"sales.x".pay'), ('"sales.x.y".pay'),
    ('"Sales".pay'), ('"a""b"."c""d"'), ('hr.f(sales.pay)'), ('extension:sales'), ('kafka://sales.pay');
CREATE TEMP VIEW matched AS
SELECT pattern, (SELECT string_agg(subject, '  ') FROM names WHERE etlantic.matches(subject, ARRAY[pattern]))
FROM unnest(ARRAY['sales.*', '"sales.x".*', 'sales."x.*"', 'sales*', '*.pay', '*les.*', 'Sales.*', '*(sales.*)',
                  'e*.*', '"a""b".*', 'kafka://*.pay',
                  -- as 0.1.0 stored them
                  'sales.x.*', 'sales.x.pay', 'a"b.*']) pattern;
TABLE matched;
SELECT etlantic.patterns('{"\"Sales\".*", "\"sales.x\".*", "sales.**", "\"sales.x\".\"Pay\""}');

-- A name with a word or arguments is read as SQL, and is its own pattern.
SELECT typed, p, etlantic.patterns(p) = p, etlantic.matches(p[1], '{Sales.*}')
FROM unnest(ARRAY['"Sales"."Total"( INT, "Sales"."T"[] )', 'Sales.Collation : "De"', 'EXTENSION:uuid-ossp',
                  'cast:(int8 as float)', 'sales.f(int']) typed,
     etlantic.patterns(ARRAY[typed]) p;

SELECT etlantic.patterns(ARRAY['sales.f(two words)']);

CREATE SCHEMA sales;
CREATE SCHEMA "sales.x";
CREATE TABLE sales.pay (open int);
CREATE TABLE sales."x.pay" (dotted int);
CREATE TABLE "sales.x".pay (secret int);
SELECT pattern, array(SELECT s FROM unnest(etlantic.matching_subjects(ARRAY[pattern])) s WHERE s LIKE '%pay%')
FROM unnest(ARRAY['sales.*', '"sales.x".*', 'sales.x.*']) pattern;

CREATE ROLE regress_patterns_admin;
CREATE ROLE regress_patterns_reader;
SELECT etl_grant('regress_patterns_admin', 'admin', 'sales.*');
CREATE FUNCTION public.may_grant(pattern text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM public.etl_grant('regress_patterns_reader', 'read', pattern);
    RETURN true;
EXCEPTION WHEN insufficient_privilege THEN
    RETURN false;
END $$;
SET ROLE regress_patterns_admin;
SELECT subject, path FROM etlantic.fields ORDER BY path;
SELECT pattern, may_grant(pattern)
FROM unnest(ARRAY['sales.*', 'sales.p*', 'sales."x.pay"', 'sales.x.*', 'sales.x.pay', '"sales.x".*', 'sales*']) pattern;
RESET ROLE;
