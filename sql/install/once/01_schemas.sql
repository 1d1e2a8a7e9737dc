-- The extension's own schemas.

-- A tool that replays a list of schemas, as Rails does, creates ours before the extension.  Making
-- an empty one anew loses nothing, and keeps no privilege that was granted on it.
DO $$
DECLARE
    name name;
BEGIN
    FOR name IN
        SELECT nspname FROM pg_namespace n JOIN pg_roles r ON r.oid = nspowner
        WHERE nspname IN ('etlantic', 'etlantic_redacted') AND rolsuper
          AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = n.tableoid AND refobjid = n.oid)
    LOOP
        EXECUTE format('DROP SCHEMA %I', name);
    END LOOP;
END
$$;

CREATE SCHEMA etlantic;
COMMENT ON SCHEMA etlantic IS 'Schema history and the evidence around it';

CREATE SCHEMA etlantic_redacted;
COMMENT ON SCHEMA etlantic_redacted IS 'The views of etlantic, with what is classified masked';
