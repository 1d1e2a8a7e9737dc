\echo Use "CREATE EXTENSION etlantic CASCADE" to load this file. \quit

CREATE SCHEMA etlantic;
COMMENT ON SCHEMA etlantic IS 'Schema history and the evidence around it';
GRANT USAGE ON SCHEMA etlantic TO PUBLIC;
