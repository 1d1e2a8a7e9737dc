# Transactions that change one subject at the same time.  A step that waited would say so, and each
# permutation ends by showing that the monitor finds nothing and that the history verifies.

setup
{
	SET client_min_messages = warning;
	CREATE EXTENSION etlantic CASCADE;
	CREATE SCHEMA shop;
	CREATE TYPE mood AS ENUM ('sad');
	CREATE TABLE shop.a (id int, m mood);
	CREATE TABLE shop.b (id int, m mood);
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
step serializable1 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM shop.b; }
step repeatable1 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM shop.b; }
step add_value1 { ALTER TYPE mood ADD VALUE 'glad'; }
step index1 { CREATE INDEX one ON shop.a (id); }
step alter_a1 { ALTER TABLE shop.a ADD x int; }
step rename_schema1 { ALTER SCHEMA shop RENAME TO store; }
step write1 { INSERT INTO shop.a VALUES (1); }
step grant1 { DO $$ BEGIN PERFORM etl_grant('pg_monitor', 'read'); END $$; }
step monitor1 { SELECT count(*) FROM etl_schema_monitor(); }
step pending1 { SELECT subject, kind, path FROM etl_schema_pending(); }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session s2
setup { SET client_min_messages = error; SET application_name = s2; }
step begin2 { BEGIN; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM shop.a; }
step alter_a2 { ALTER TABLE shop.a ADD y int DEFAULT 1 + 1; }
step alter_b2 { ALTER TABLE shop.b ADD y int; }
step comment_b2 { COMMENT ON TABLE shop.b IS 'bee'; }
step create2 { CREATE TABLE shop.c (m mood); }
step drop_b2 { DROP TABLE shop.b; }
step index2 { CREATE INDEX two ON shop.a (m); }
step concurrently2 { CREATE UNIQUE INDEX CONCURRENTLY three ON shop.a (id); }
step commit2 { COMMIT; }

session s3
step check
{
	SELECT subject, version, application, kind, path, (SELECT count(*) FROM etl_schema_monitor()) +
		(SELECT count(*) FROM etl_history_verify()) + (SELECT count(*) FROM etlantic.markers) AS problems
	FROM etlantic.changes JOIN etlantic.history USING (subject, version) ORDER BY 1, 2, 4, 5;
}

# A new label against ALTER TABLE, CREATE TABLE and DROP TABLE, in both orders of commit.
permutation begin1 add_value1 begin2 alter_a2 commit1 commit2 check
permutation begin1 add_value1 begin2 alter_a2 commit2 commit1 check
permutation begin1 add_value1 begin2 create2 commit1 commit2 check
permutation begin1 add_value1 begin2 create2 commit2 commit1 check
permutation begin1 add_value1 begin2 drop_b2 commit1 commit2 check

# The table's own lock lets both in.
permutation begin1 index1 begin2 index2 commit1 commit2 check
permutation begin1 index1 begin2 index2 rollback1 commit2 check

# Renaming a schema locks none of its tables.
permutation begin1 rename_schema1 begin2 alter_a2 commit1 commit2 check
permutation begin1 rename_schema1 begin2 drop_b2 commit1 commit2 check

# The snapshot is older than the other's version and the other's column.
permutation serializable1 serializable2 index1 comment_b2 commit1 commit2 check
permutation serializable1 alter_a2 alter_a1 commit1 check
permutation repeatable1 alter_a2 alter_a1 pending1 commit1 check
permutation repeatable1 create2 add_value1 commit1 check
permutation repeatable1 alter_a2 monitor1 commit1 check

# An open transaction that has used etlantic holds up no commit.
permutation begin1 grant1 monitor1 alter_a1 pending1 alter_b2 commit1 check

# The index counts from the commit that makes it valid.
permutation begin1 write1 concurrently2 add_value1 commit1 check
