-- How pg_dump gets the rows of our tables, and how a restore puts them back: see src/store/backup.h.

-- pg_dump switches row security off.
CREATE OR REPLACE FUNCTION etlantic.backup(keys boolean, only_policy boolean DEFAULT false)
    RETURNS TABLE (table_name text, columns text[], texts text[])
    AS 'MODULE_PATHNAME', 'etl_backup' LANGUAGE c STABLE STRICT
    SET row_security = on SET search_path = pg_catalog, pg_temp SET jit = off;

CREATE OR REPLACE FUNCTION etlantic.restore_row() RETURNS trigger
    AS 'MODULE_PATHNAME', 'etl_restore_row' LANGUAGE c;

-- pg_dump appends a table's condition to its query as it is.  Anyone can read these tables, so
-- the constraint keeps a row from staying there while the trigger is disabled.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY
        '{etlantic.backup_keys,etlantic.backup_rows,etlantic_redacted.backup_policy}'::text[]
    LOOP
        CONTINUE WHEN to_regclass(name) IS NOT NULL;
        EXECUTE format($sql$
            CREATE TABLE %1$s (
                table_name text,
                columns    text[],
                texts      text[],
                CONSTRAINT restore_needs_triggers CHECK (false)
            );
            CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %1$s
                EXECUTE FUNCTION etlantic.guard_table();
            CREATE TRIGGER restore BEFORE INSERT ON %1$s
                FOR EACH ROW EXECUTE FUNCTION etlantic.restore_row();
            ALTER TABLE %1$s
                ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER restore, REPLICA IDENTITY NOTHING;
        $sql$, name);
        PERFORM pg_extension_config_dump(name, format(
            'WHERE false UNION ALL SELECT (r).* FROM (SELECT etlantic.backup(%L, %L) AS r) AS dumped',
            name = 'etlantic.backup_keys', name = 'etlantic_redacted.backup_policy'));
    END LOOP;
END
$$;

-- Whoever sees a pending version sees its shape, so that a dump never has one without the other.
ALTER POLICY visible ON etlantic.shapes USING (
    digest IN (SELECT digest FROM etlantic.version_log)
    OR digest IN (SELECT digest FROM etlantic.prepared_versions));
