# What a commit cannot record at once is marked, and recorded by the next capture, gate or monitor.

setup
{
	SET client_min_messages = warning;
	CREATE EXTENSION etlantic CASCADE;
	CREATE SCHEMA shop;
	CREATE TYPE mood AS ENUM ('sad');
	CREATE TABLE shop.a (id int);
	CREATE TABLE shop.b (id int);
	CREATE VIEW shop.v AS SELECT id, NULL::mood AS m FROM shop.a;
	DO $$ BEGIN PERFORM etl_watch(); END $$;
}

teardown
{
	DROP EXTENSION etlantic;
	DROP SCHEMA IF EXISTS shop, store CASCADE;
	DROP TYPE mood;
}

session s1
setup { SET client_min_messages = error; SET application_name = s1; }
step begin1 { BEGIN; }
step add_value1 { ALTER TYPE mood ADD VALUE 'glad'; }
step comment1 { COMMENT ON TYPE mood IS 'new'; }
step index1 { CREATE INDEX one ON shop.b (id); }
step alter_b1 { ALTER TABLE shop.b ADD x int; }
step drop_b1 { DROP TABLE shop.b; }
step rename_b1 { ALTER TABLE shop.b RENAME TO c; }
step rename_a1 { ALTER TABLE shop.a RENAME TO b; }
step prepare1 { PREPARE TRANSACTION 'one'; }
step commit_prepared1 { COMMIT PREPARED 'one'; }
step rollback_prepared1 { ROLLBACK PREPARED 'one'; }

session s2
setup { SET client_min_messages = error; SET application_name = s2; }
step begin2 { BEGIN; }
step lock_history2 { LOCK etlantic.version_log; }
step lock_audit2 { LOCK etlantic.audit_log; }
step index2 { CREATE INDEX two ON shop.b (id); }
step create2 { CREATE TABLE shop.c (m mood); }
step rename_schema2 { ALTER SCHEMA shop RENAME TO store; }
step prepare2 { PREPARE TRANSACTION 'two'; }
step commit_prepared2 { COMMIT PREPARED 'two'; }
step commit2 { COMMIT; }

session s3
setup { SET client_min_messages = error; SET application_name = s3; }
step capture { CREATE TABLE IF NOT EXISTS shop.other (); COMMENT ON TABLE shop.other IS NULL; }
step gate { DO $$ BEGIN PERFORM etl_schema_gate('shop.v'); END $$; }
step monitor { SELECT subject, kind, path FROM etl_schema_monitor(); }
step status { SELECT ok FROM etl_status() WHERE item = 'markers'; }
step check
{
	SELECT subject, version, mode, application, kind, (SELECT count(*) FROM etl_schema_monitor()) +
		(SELECT count(*) FROM etl_history_verify()) + (SELECT count(*) FROM etlantic.markers) AS problems
	FROM etlantic.changes JOIN etlantic.history USING (subject, version)
	WHERE subject <> 'shop.other' ORDER BY 1, 2, 5;
}

# A prepared transaction holds up no commit, and counts only once it commits.
permutation begin1 alter_b1 prepare1 capture monitor commit_prepared1 status capture check
permutation begin1 alter_b1 prepare1 rollback_prepared1 status monitor check
permutation begin1 alter_b1 prepare1 commit_prepared1 monitor check
permutation begin1 alter_b1 prepare1 commit_prepared1 index2 check

# Others change what it was judged against.
permutation begin1 add_value1 prepare1 create2 commit_prepared1 gate check
permutation begin1 index1 prepare1 index2 commit_prepared1 capture check
permutation begin1 index1 prepare1 begin2 index2 prepare2 commit_prepared2 commit_prepared1 capture check
permutation begin1 drop_b1 prepare1 rename_schema2 commit_prepared1 add_value1 check
permutation begin2 rename_schema2 prepare2 rename_b1 rename_a1 commit_prepared2 comment1 check

# Maintenance of the history is not waited for, and the change keeps its author.
permutation begin2 lock_history2 alter_b1 lock_audit2 commit2 capture check
