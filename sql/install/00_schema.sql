\echo Use "CREATE EXTENSION etlantic CASCADE" to load this file. \quit

CREATE SCHEMA etlantic;
COMMENT ON SCHEMA etlantic IS 'Schema history and the evidence around it';

-- Others may be able to create functions and operators in the extension's schema, and one that
-- fits better than a built-in one would be called in its place.  So everything is made here, out of
-- their reach, and the last file moves the public names.
SET LOCAL search_path = etlantic, pg_temp;
