\echo Use "CREATE EXTENSION etlantic CASCADE" or "ALTER EXTENSION etlantic UPDATE" to load this file. \quit

-- Others may be able to create functions and operators in the extension's schema, and one that
-- fits better than a built-in one would be called in its place.  So everything is made in the schema
-- etlantic, out of their reach, and the last file moves the public names.
SET LOCAL search_path = etlantic, pg_temp;
