-- History beyond one database: bundles, the feed, and the hub's tables.

CREATE OR REPLACE FUNCTION etl_origin_create(name text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_origin_create IS
    'Names this database''s history, and returns the secret token that importers need';

CREATE OR REPLACE FUNCTION etl_origin_add(token text) RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_origin_add IS 'Accepts history from the database that gave this token';

CREATE OR REPLACE FUNCTION etl_origin_remove(origin text) RETURNS bigint
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_origin_remove IS 'Forgets an origin, and deletes the rows imported from it';

CREATE OR REPLACE FUNCTION etl_origin_retry(origin text, discard boolean DEFAULT false) RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_origin_retry IS 'Tries an origin''s waiting bundles again';

CREATE OR REPLACE FUNCTION etl_origin_schema(origin text, subject text, version integer DEFAULT NULL)
    RETURNS schema_observation
    AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
COMMENT ON FUNCTION etl_origin_schema IS 'An imported schema, by default the latest';

CREATE OR REPLACE FUNCTION etl_history_export(since text DEFAULT NULL, passphrase text DEFAULT NULL,
                                   max_bytes integer DEFAULT 67108864, OUT bundle bytea,
                                   OUT "position" text, OUT rows bigint, OUT more boolean)
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_history_export IS 'A signed bundle of the evidence after a position';

CREATE OR REPLACE FUNCTION etl_history_import(bundle bytea, passphrase text DEFAULT NULL, OUT origin text,
                                   OUT added bigint, OUT known bigint, OUT "position" text)
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_history_import IS 'Checks a bundle, and stores the rows that are new';

CREATE OR REPLACE FUNCTION etl_feed_start(force boolean DEFAULT false) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_feed_start IS 'Publishes this database''s evidence as etlantic_feed';

CREATE OR REPLACE FUNCTION etl_feed_stop() RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_feed_stop IS 'Stops adding to the feed';

CREATE OR REPLACE FUNCTION etl_feed_sync(since text DEFAULT NULL) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION etl_feed_sync IS 'At commit, feeds what is left over, or all after a position';
