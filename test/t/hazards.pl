# etl_schema_hazards(): what each kind of statement does to an existing table.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database error_of);
use Test::More;

my $node = start_node('main', 'allow_in_place_tablespaces = on');
my $SCHEMA = <<'SQL';
CREATE DOMAIN weight AS int;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE owner (id int PRIMARY KEY);
CREATE TABLE pet (id int PRIMARY KEY, name varchar(8), age int, owner int, grams weight,
                  legs int CHECK (legs IS NOT NULL), born timestamp);
CREATE INDEX pet_name ON pet (name);
CREATE TABLE "Odd One" ("a b" int);
CREATE TABLE visit (day int NOT NULL, pet int) PARTITION BY RANGE (day);
CREATE TABLE visit_1 PARTITION OF visit FOR VALUES FROM (0) TO (10);
CREATE TABLE visit_2 PARTITION OF visit FOR VALUES FROM (10) TO (20);
CREATE TABLE loose (day int NOT NULL, pet int);
CREATE TABLE proven (day int NOT NULL CHECK (day >= 30 AND day < 40), pet int);
CREATE TABLE tag (kind int) PARTITION BY LIST (kind);
CREATE TABLE tag_rest PARTITION OF tag DEFAULT;
CREATE TABLE migrations (name text);
CREATE MATERIALIZED VIEW owners AS SELECT * FROM owner;
INSERT INTO owner SELECT generate_series(1, 9);
INSERT INTO pet SELECT n, 'p' || n, n, n, n, 4, now() FROM generate_series(1, 9) n;
INSERT INTO visit VALUES (1, 1), (11, 2);
INSERT INTO loose VALUES (21, 1);
INSERT INTO tag VALUES (1);
ALTER TABLE pet ADD CONSTRAINT young CHECK (age < 99) NOT VALID;
ALTER TABLE pet ADD CONSTRAINT known FOREIGN KEY (age) REFERENCES owner NOT VALID;
SQL
my $db = watched_database($node, 'pets', $SCHEMA);
$node->safe_psql($db, q{CREATE TABLESPACE other LOCATION ''});
my $WORK = q{hazard IN ('table_rewrite', 'validation_scan', 'index_build')};

# Runs statements in a transaction that is rolled back, and gives these columns of its hazards.
sub hazards
{
	my ($sql, $columns, $condition) = @_;
	return $node->safe_psql(
		$db, "SET client_min_messages = error; BEGIN; $sql;
		SELECT $columns FROM etl_schema_hazards() WHERE $condition; ROLLBACK") =~ s/public\.//gr =~ tr/|\n/ ,/r;
}

my @work = (
	'ALTER TABLE pet ALTER age TYPE bigint' => 'pet table_rewrite',
	'ALTER TABLE pet ALTER id TYPE bigint' => 'pet table_rewrite',
	'ALTER TABLE pet ALTER name TYPE text' => '',
	'ALTER TABLE pet ALTER name TYPE text COLLATE "POSIX"' => 'pet index_build',
	q{SET timezone = 'UTC'; ALTER TABLE pet ALTER born TYPE timestamptz} => '',
	q{SET timezone = 'Asia/Tokyo'; ALTER TABLE pet ALTER born TYPE timestamptz} => 'pet table_rewrite',
	'ALTER TABLE pet ADD chip float DEFAULT random()' => 'pet table_rewrite',
	'ALTER TABLE pet ADD seen timestamptz NOT NULL DEFAULT now()' => '',
	'ALTER TABLE pet ADD teeth positive' => 'pet table_rewrite',
	'ALTER TABLE pet ADD vet int REFERENCES owner' => '',
	'ALTER TABLE pet ADD chip int UNIQUE' => 'pet index_build',
	'ALTER TABLE pet ADD chip int CHECK (chip > 0)' => 'pet validation_scan',
	'ALTER TABLE migrations ADD at int NOT NULL' => 'migrations validation_scan',
	'ALTER TABLE loose SET UNLOGGED' => 'loose table_rewrite',
	'ALTER TABLE pet SET TABLESPACE other' => 'pet table_rewrite',
	'ALTER TABLE pet SET TABLESPACE pg_default' => '',
	'ALTER TABLE pet ALTER age SET NOT NULL' => 'pet validation_scan',
	'ALTER TABLE pet ALTER legs SET NOT NULL' => '',
	'ALTER TABLE pet ALTER id SET NOT NULL' => '',
	'ALTER TABLE pet ADD CHECK (age > 0)' => 'pet validation_scan',
	'ALTER TABLE pet ADD CHECK (age > 0) NOT VALID' => '',
	'ALTER TABLE pet ADD FOREIGN KEY (owner) REFERENCES owner' => 'pet validation_scan',
	'SET enable_seqscan = off; ALTER TABLE pet ADD FOREIGN KEY (id) REFERENCES owner' => 'pet validation_scan',
	'ALTER TABLE pet VALIDATE CONSTRAINT young' => '',
	'ALTER TABLE pet VALIDATE CONSTRAINT known' => '',
	'LOCK pet IN SHARE MODE; ALTER TABLE pet VALIDATE CONSTRAINT known' => 'pet validation_scan',
	'CREATE INDEX ON pet (age)' => 'pet index_build',
	'CREATE INDEX IF NOT EXISTS pet_name ON pet (name)' => '',
	'ALTER TABLE pet ADD EXCLUDE (age WITH =), ALTER legs SET NOT NULL' => 'pet index_build',
	'ALTER TABLE loose ADD PRIMARY KEY (day)' => 'loose index_build',
	'ALTER TABLE loose ADD PRIMARY KEY (pet)' => 'loose validation_scan,loose index_build',
	'ALTER DOMAIN weight SET NOT NULL' => 'pet validation_scan',
	'ALTER DOMAIN weight ADD CHECK (VALUE > 0) NOT VALID' => '',
	q{DO $$ BEGIN EXECUTE 'ALTER TABLE pet ALTER legs TYPE numeric'; END $$} => 'pet table_rewrite',

	# Partitions count for their root.
	'ALTER TABLE visit ALTER pet TYPE bigint' => 'visit table_rewrite',
	'CREATE INDEX ON visit (pet)' => 'visit index_build',
	'CREATE INDEX ON visit_1 (pet)' => 'visit index_build',
	'CREATE INDEX ON ONLY visit (pet)' => '',
	'ALTER TABLE visit ADD FOREIGN KEY (pet) REFERENCES pet' => 'visit validation_scan',
	'ALTER TABLE visit ATTACH PARTITION loose FOR VALUES FROM (20) TO (30)' => 'visit validation_scan',
	'ALTER TABLE visit ATTACH PARTITION proven FOR VALUES FROM (30) TO (40)' => '',
	'ALTER TABLE visit DETACH PARTITION visit_1' => '',
	'CREATE TABLE visit_3 PARTITION OF visit FOR VALUES FROM (20) TO (30)' => '',
	'CREATE TABLE tag_2 PARTITION OF tag FOR VALUES IN (2)' => 'tag validation_scan',
	'CREATE TABLE whole (LIKE loose) PARTITION BY RANGE (day);
	 ALTER TABLE whole ATTACH PARTITION loose FOR VALUES FROM (0) TO (99)' => 'loose validation_scan',

	# What nobody else can be writing to, and maintenance.
	'CREATE TABLE fresh (n int); CREATE INDEX ON fresh (n); ALTER TABLE fresh ALTER n TYPE text' => '',
	'CREATE TEMP TABLE mine (n int); COMMIT; BEGIN; CREATE INDEX ON mine (n)' => '',
	'CLUSTER pet USING pet_pkey; REINDEX TABLE pet; REFRESH MATERIALIZED VIEW owners' => '',
	'TRUNCATE loose; ALTER TABLE loose ADD n int' => '',

	# Savepoints, and names.
	'SAVEPOINT s; CREATE INDEX ON pet (age); ROLLBACK TO s; CREATE INDEX ON loose (day)' => 'loose index_build',
	'SAVEPOINT s; CREATE INDEX ON pet (age); RELEASE s' => 'pet index_build',
	'DO $$ BEGIN ALTER TABLE pet ADD CHECK (age > 5); EXCEPTION WHEN check_violation THEN END $$' => '',
	'CREATE INDEX ON loose (day); ALTER TABLE loose RENAME TO tight' => 'tight index_build',
	'CREATE INDEX ON loose (day); DROP TABLE loose' => 'loose index_build',

	# Where scans are not counted, those that were certain are reported.
	'SET track_counts = off; ALTER TABLE pet ALTER age SET NOT NULL' => 'pet validation_scan',
	'SET track_counts = off; ALTER TABLE pet ALTER legs SET NOT NULL' => '');
while (my ($sql, $expected) = splice @work, 0, 2)
{
	is(hazards($sql, 'subject, hazard', $WORK), $expected, $sql =~ s/\s+/ /gr);
}

my $TIMED = q{SET LOCAL lock_timeout = '9s'; ALTER TABLE pet ADD n int};
my @locks = (
	'ALTER TABLE pet ADD n int; ALTER TABLE pet ADD m int' => 'pet lock_without_timeout AccessExclusiveLock',
	$TIMED => '',
	'ALTER TABLE pet SET (fillfactor = 50)' => '',
	'ALTER TABLE pet ENABLE ROW LEVEL SECURITY' => 'pet lock_without_timeout AccessExclusiveLock',
	'CREATE INDEX ON visit_1 (pet)' => 'visit lock_without_timeout ShareLock',
	'CREATE TABLE lead (pet int REFERENCES pet)' => 'pet lock_without_timeout ShareRowExclusiveLock',
	'DROP INDEX pet_name' => 'pet lock_without_timeout AccessExclusiveLock',
	'DROP TABLE loose' => 'loose lock_without_timeout AccessExclusiveLock',
	'SAVEPOINT s; ALTER TABLE pet ADD n int; ROLLBACK TO s' => '',
	"$TIMED; UPDATE pet SET n = 1 WHERE id = 1" => 'pet work_under_lock AccessExclusiveLock',
	"$TIMED; UPDATE owner SET id = id" => 'pet work_under_lock AccessExclusiveLock',
	"$TIMED; WITH gone AS (DELETE FROM pet) SELECT WHERE false" => 'pet work_under_lock AccessExclusiveLock',
	"$TIMED; COPY pet (id, legs) FROM STDIN;\n50\t4\n\\.\nRESET timezone" => 'pet work_under_lock AccessExclusiveLock',
	"$TIMED; UPDATE pet SET n = 1 WHERE id = 0" => '',
	"$TIMED; INSERT INTO migrations VALUES ('first')" => '',
	"$TIMED; SAVEPOINT s; UPDATE pet SET n = 1; ROLLBACK TO s" => '',
	"UPDATE pet SET age = 1 WHERE id = 1; $TIMED" => '');
while (my ($sql, $expected) = splice @locks, 0, 2)
{
	is(hazards($sql, 'subject, hazard, lock', "NOT $WORK"), $expected, $sql =~ s/\s+/ /gr);
}

is(hazards('COMMENT ON TABLE pet IS NULL; CREATE INDEX ON visit (pet)', 'statement, lock, bytes', $WORK),
	'2: CREATE INDEX ShareLock 16384',
	'a hazard has its statement, its lock, and the size of the partitions that it worked on');
is( hazards(
		'CREATE TABLE etlantic.copied_tables (relation oid PRIMARY KEY, bytes bigint);
		 INSERT INTO etlantic.copied_tables VALUES (\'pet\'::regclass, 5000000000); CREATE INDEX ON pet (age)',
		'bytes', 'true'),
	'5000000000,5000000000',
	'a copy has the sizes of its original');
is( $node->safe_psql(
		$db, 'CREATE INDEX CONCURRENTLY slow ON pet (age); SELECT * FROM etl_schema_hazards(); DROP INDEX slow'),
	'',
	'hazards end with their transaction');
like(
	error_of($node, $db, 'BEGIN; ALTER EVENT TRIGGER etlantic_start DISABLE; SELECT etl_schema_hazards()'),
	qr/hazards are not known while capture is off/,
	'without capture there is no answer');

done_testing;
