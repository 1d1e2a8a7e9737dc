-- The database that pg_regress would make, but watched.
CREATE DATABASE regression TEMPLATE template0;
ALTER DATABASE regression SET lc_messages = 'C';
ALTER DATABASE regression SET lc_monetary = 'C';
ALTER DATABASE regression SET lc_numeric = 'C';
ALTER DATABASE regression SET lc_time = 'C';
ALTER DATABASE regression SET bytea_output = 'hex';
ALTER DATABASE regression SET timezone_abbreviations = 'Default';
\connect regression
SET client_min_messages = warning;
CREATE SCHEMA etl;
CREATE EXTENSION etlantic SCHEMA etl CASCADE;

-- It records every change without a word, and turns any failure of capture into an error.
SELECT etl.etl_policy_set('quiet', '{"production": true, "rules": [{"impact": "unknown", "action": "record"}]}');
SELECT etl.etl_watch(profile => 'quiet');
