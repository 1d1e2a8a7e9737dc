-- What the command's check of a migration calls.

-- All that a check tells of the open transaction, or NULL if that is nothing.  Each member is an
-- array of rows, which the command gives a file and a line, and joins to those of other transactions.
CREATE OR REPLACE FUNCTION etlantic.transaction_report() RETURNS json
    LANGUAGE sql
BEGIN ATOMIC
    SELECT json_build_object('changes', coalesce(changes, '[]'), 'hazards', coalesce(hazards, '[]'))
    FROM (SELECT json_agg(p) FROM etl_schema_pending() p) p (changes),
         (SELECT json_agg(h) FROM etl_schema_hazards() h) h (hazards)
    WHERE changes IS NOT NULL OR hazards IS NOT NULL;
END;

-- The profile in force, unless it has a stored policy.
CREATE OR REPLACE FUNCTION etlantic.builtin_profile() RETURNS text
    AS 'MODULE_PATHNAME', 'etl_builtin_profile' LANGUAGE c STABLE;

-- From this call on, the transaction cannot set a sequence, which no rollback would undo.
CREATE OR REPLACE FUNCTION etlantic.forbid_setval() RETURNS void
    AS 'MODULE_PATHNAME', 'etl_forbid_setval' LANGUAGE c;
