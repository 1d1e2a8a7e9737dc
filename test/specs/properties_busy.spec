# A lock on what a table's policy or rule reads neither holds up a change to that table, nor lets
# it go unrecorded.

setup
{
	SET client_min_messages = error;
	CREATE EXTENSION etlantic CASCADE;
	CREATE TABLE member (id int);
	CREATE TABLE post (id int, body text);
	CREATE POLICY known ON post USING (id IN (SELECT id FROM member));
	CREATE RULE joins AS ON INSERT TO post DO INSERT INTO member VALUES (new.id);
}
setup { SELECT count(*) FROM etl_watch(); }

session holder
step lock { BEGIN; LOCK member; }
step unlock { COMMIT; }

session changer
setup { SET client_min_messages = error; }
step change { ALTER TABLE post DROP body; }
step recorded { SELECT kind, path FROM etlantic.changes WHERE subject = 'public.post' AND version = 2; }
step monitor { SELECT kind, impact FROM etl_schema_monitor(); }

# The server waits for a moment before it gives up, which the tester may or may not notice.
permutation lock change(*) recorded unlock monitor
