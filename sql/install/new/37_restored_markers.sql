-- In a restored database, a marker's OID is that of another object, which would be put down to the
-- marker's author.  So such a marker is left out, and the monitor finds what it stood for.  This is
-- for dumps of 0.1.0, which copy into the table itself; src/store/restore.c does it for later ones.
CREATE FUNCTION etlantic.discard_row() RETURNS trigger
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER discard_foreign_object BEFORE INSERT ON etlantic.markers
    FOR EACH ROW WHEN (NEW.object IS NOT NULL) EXECUTE FUNCTION etlantic.discard_row();
