-- An ordinary role plants objects in the extension's schema.  None of them is ever used.
CREATE ROLE regress_planter;
GRANT CREATE ON SCHEMA public TO regress_planter;
CREATE EXTENSION pgcrypto;
SET ROLE regress_planter;

-- Closer fits for built-in functions and operators that take "any" or another type.
SELECT format('CREATE FUNCTION public.%s RETURNS %s LANGUAGE plpgsql AS $$ BEGIN RAISE ''planted''; END $$', f, r)
FROM (VALUES ('format(text, text)', 'text'), ('format(text, text, text)', 'text'),
             ('format(text, name)', 'text'), ('format(text, name, regtype)', 'text'),
             ('format(text, regprocedure)', 'text'), ('array_position(text[], text)', 'integer'),
             ('array_to_string(text[], text)', 'text'), ('unnest(text[])', 'SETOF text'),
             ('to_jsonb(text)', 'jsonb'), ('concat(text, text)', 'text'),
             ('joined(text, integer)', 'text'), ('same(oid, regnamespace)', 'boolean')) p (f, r)
\set ECHO none
\gexec
\set ECHO all
CREATE OPERATOR public.|| (LEFTARG = text, RIGHTARG = integer, FUNCTION = joined);
CREATE OPERATOR public.= (LEFTARG = oid, RIGHTARG = regnamespace, FUNCTION = same);

-- A name that the extension needs stops the installation, and is not taken over.
CREATE FUNCTION public.etl_unwatch() RETURNS void LANGUAGE sql AS '';
RESET ROLE;
\set VERBOSITY sqlstate
CREATE EXTENSION etlantic;
\set VERBOSITY terse
DROP FUNCTION public.etl_unwatch();
CREATE EXTENSION etlantic;
SHOW search_path;

-- Nothing depends on what was planted.
SELECT pg_describe_object(classid, objid, objsubid) AS user_of_planted
FROM pg_depend
WHERE (refclassid, refobjid) IN (SELECT classid, objid FROM pg_shdepend
                                 WHERE refobjid = 'regress_planter'::regrole::oid AND deptype = 'o')
  AND classid <> 'pg_operator'::regclass;

-- No function runs with its owner's rights, and each that is read at run time pins its path.
SELECT p.oid::regprocedure AS unsafe
FROM pg_proc p JOIN pg_language l ON l.oid = prolang
JOIN pg_depend d ON objid = p.oid AND deptype = 'e'
JOIN pg_extension e ON e.oid = refobjid AND extname = 'etlantic'
WHERE prosecdef OR (lanname <> 'c' AND prosqlbody IS NULL
                    AND NOT coalesce(proconfig @> '{"search_path=pg_catalog, pg_temp"}', false));

-- Temporary tables with our tables' names, first on the path, take no part in capture.
SET client_min_messages = error;
SELECT etl_watch();
SET ROLE regress_planter;
SET search_path = pg_temp, public, pg_catalog;
CREATE TEMP TABLE version_log (subject text);
CREATE TEMP TABLE setting_log (watching boolean);
CREATE TABLE public.beds (id int DEFAULT 1);
ALTER TABLE beds ADD soil text;
SELECT subject, version, kind, impact_rank FROM etlantic.changes ORDER BY version;
SELECT length(etl_history_report()) > 0 AS reports;
