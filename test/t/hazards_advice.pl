# A hazard's advice runs as printed, has no such work itself, and reaches the same schema and rows.
use strict;
use warnings;

use EtlanticTest qw(start_node watched_database error_of);
use Test::More;

my $node = start_node('main');
my $SCHEMA = <<'SQL';
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE owner (id serial PRIMARY KEY);
CREATE TABLE pet (id int PRIMARY KEY, name varchar(8), age int, owner int, grams int,
                  legs int CHECK (legs IS NOT NULL), born timestamp);
CREATE INDEX pet_name ON pet (name);
CREATE TABLE "Odd One" ("a b" int, "a b_new" int);
CREATE TABLE visit (day int NOT NULL, pet int) PARTITION BY RANGE (day);
CREATE TABLE visit_1 PARTITION OF visit FOR VALUES FROM (0) TO (10);
CREATE TABLE visit_2 PARTITION OF visit FOR VALUES FROM (10) TO (20);
CREATE TABLE tag (kind int) PARTITION BY LIST (kind);
CREATE TABLE tag_rest PARTITION OF tag DEFAULT;
CREATE TABLE shard (n int) PARTITION BY HASH (n);
CREATE TABLE shard_0 (n int);
CREATE TABLE bill (id int GENERATED ALWAYS AS IDENTITY (START 5 INCREMENT 2) PRIMARY KEY,
                   owner int REFERENCES owner ON DELETE CASCADE, part_of int REFERENCES bill,
                   cents int NOT NULL DEFAULT 7 CHECK (cents > 0), text int, paid int,
                   UNIQUE (cents, owner) DEFERRABLE);
CREATE INDEX ON bill ((text::text), (cents + 1) DESC) INCLUDE (owner) WHERE cents > 0;
CREATE STATISTICS bill_cents ON cents, owner FROM bill;
ALTER TABLE bill ADD CHECK (cents < 3) NOT VALID, REPLICA IDENTITY USING INDEX bill_pkey;
CREATE TABLE empty (n int);
INSERT INTO owner SELECT FROM generate_series(1, 9);
INSERT INTO pet SELECT n, 'p' || n, n, n, n, 4, '2020-01-02 03:04' FROM generate_series(1, 9) n;
INSERT INTO visit VALUES (1, 1), (11, 2);
INSERT INTO tag VALUES (1);
INSERT INTO "Odd One" VALUES (1, 2);
INSERT INTO bill (owner, cents, text, paid) VALUES (1, 1, 3, 0), (2, 2, NULL, 1);
SQL
my $HAZARDS = '"table_rewrite", "validation_scan", "index_build"';
my $ADVICE = qq{SELECT advice FROM etl_schema_hazards() WHERE '[$HAZARDS]'::jsonb ? hazard};

# One database gets each statement, and the other its advice, under a policy that blocks such work.
my ($plain, $careful) = map { watched_database($node, $_, $SCHEMA) } 'plain', 'careful';
$node->safe_psql(
	$careful, qq{SELECT etl_policy_set('careful', '{"rules": [{"hazard": [$HAZARDS], "action": "block_step"}]}');
	SELECT etl_watch(profile => 'careful')});

sub state_of
{
	my ($database) = @_;
	return $node->safe_psql(
		$database, q{
		SELECT attrelid::regclass::text, attname, format_type(atttypid, atttypmod), attnotnull, attidentity,
		       pg_get_expr(adbin, adrelid), CASE relkind WHEN 'r' THEN pg_get_serial_sequence(c.oid::regclass::text, attname) END
		FROM pg_attribute JOIN pg_class c ON c.oid = attrelid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
		WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped ORDER BY 1, 2;
		SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid) FROM pg_constraint
		WHERE connamespace = 'public'::regnamespace AND conname !~ 'bound_check' AND contype <> 'n' ORDER BY 1, 2;
		SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1;
		SELECT indexrelid::regclass FROM pg_index WHERE indisreplident;
		SELECT stxname FROM pg_statistic_ext;
		SELECT * FROM pg_sequences WHERE schemaname = 'public' ORDER BY 2;
		SELECT tgname FROM pg_trigger WHERE NOT tgisinternal;
		SELECT to_jsonb(t) - 'chip' - 'token' FROM pet t UNION ALL SELECT to_jsonb(t) FROM bill t
		UNION ALL SELECT to_jsonb(t) FROM "Odd One" t UNION ALL SELECT to_jsonb(t) - 'luck' FROM visit t ORDER BY 1});
}

for my $sql (
	'ALTER TABLE pet ALTER born TYPE date',
	'ALTER TABLE "Odd One" ALTER "a b" TYPE bigint',
	'ALTER TABLE pet ADD chip float NOT NULL DEFAULT random()',
	'ALTER TABLE pet ADD token uuid DEFAULT gen_random_uuid() UNIQUE CHECK (token IS NOT NULL)',
	'ALTER TABLE pet ADD code text COLLATE "POSIX" UNIQUE',
	'ALTER TABLE pet ADD ears int NOT NULL DEFAULT 2 CHECK (ears < 3)',
	'ALTER TABLE pet ADD tails int DEFAULT 1, ALTER tails SET NOT NULL',
	'ALTER TABLE pet ALTER name TYPE text COLLATE "POSIX"',
	'ALTER TABLE pet ALTER legs TYPE int',
	'ALTER TABLE pet DROP CONSTRAINT pet_ears_check, ADD CONSTRAINT pet_ears_check CHECK (ears < 4)',
	'ALTER TABLE pet DROP CONSTRAINT pet_code_key, ADD CONSTRAINT pet_code_key UNIQUE (code, id)',
	'ALTER TABLE pet ALTER age SET NOT NULL',
	'ALTER TABLE pet ADD CHECK (age > 0), ADD FOREIGN KEY (owner) REFERENCES owner',
	'CREATE UNIQUE INDEX ON pet (lower(name)) WHERE age > 1',
	'ALTER TABLE pet ADD UNIQUE (age) DEFERRABLE',
	'ALTER TABLE owner ADD UNIQUE (id); ALTER TABLE "Odd One" ADD PRIMARY KEY ("a b")',
	'ALTER TABLE visit ADD CHECK (pet > 0), ALTER pet SET NOT NULL',
	'CREATE INDEX ON visit (pet)',
	'ALTER TABLE visit ADD FOREIGN KEY (pet) REFERENCES pet',
	'ALTER TABLE visit DROP CONSTRAINT visit_pet_fkey, ADD FOREIGN KEY (pet) REFERENCES pet ON DELETE CASCADE',
	'CREATE TABLE tag_2 PARTITION OF tag FOR VALUES IN (2)',
	'ALTER TABLE shard ATTACH PARTITION shard_0 FOR VALUES WITH (MODULUS 2, REMAINDER 0)',
	'ALTER TABLE empty ADD required int NOT NULL',
	'ALTER TABLE pet ALTER grams TYPE numeric(8,3) USING grams / 1000.0 + pet.age',
	'ALTER TABLE owner ALTER id TYPE bigint',
	'ALTER TABLE bill ALTER id TYPE bigint',
	'ALTER TABLE bill ALTER cents TYPE bigint, ALTER owner TYPE bigint, ALTER text TYPE smallint',
	'ALTER TABLE bill ALTER paid TYPE boolean USING paid = 1, ADD kept int NOT NULL DEFAULT 1',
	'ALTER TABLE "Odd One" ADD number serial',
	'ALTER TABLE "Odd One" ADD place bigint GENERATED BY DEFAULT AS IDENTITY (START 10) UNIQUE',
	'ALTER TABLE visit ADD luck float NOT NULL DEFAULT random()')
{
	my $advice = $node->safe_psql($plain, "BEGIN; $sql; $ADVICE; COMMIT");
	my $script = $advice =~ /Then run the statement/ ? "$advice\n$sql;" : $advice;

	is(error_of($node, $careful, "SET client_min_messages = error;\n$script"), '', "the advice for $sql runs");
	is(state_of($careful), state_of($plain), '... and has the same result') or diag $advice;
}

sub advice_for { my ($sql) = @_; return $node->safe_psql($plain, "BEGIN; $sql; $ADVICE; ROLLBACK") }

my ($before, $swap) = split /^(?=BEGIN;)/m, advice_for('ALTER TABLE pet ALTER age TYPE bigint USING age * 12');
is( $node->safe_psql(
		$careful, "$before UPDATE pet SET age = 20 WHERE id = 1; $swap; SELECT age FROM pet WHERE id < 3 ORDER BY id"),
	"240\n24",
	'rows that are written before the swap are converted too');

$node->safe_psql($careful, q{UPDATE pet SET name = 'too long' WHERE id = 1});
like(
	error_of($node, $careful, advice_for('ALTER TABLE pet ALTER name TYPE varchar(3)')),
	qr/value too long/,
	'a value that the statement would refuse is not cut');

unlike(advice_for($_), qr/^[^-]/m, "no step could lose something of: $_")
  for 'GRANT SELECT (grams) ON pet TO PUBLIC; ALTER TABLE pet ALTER grams TYPE bigint',
  'ALTER TABLE visit ALTER pet TYPE bigint', 'ALTER TABLE pet ALTER grams TYPE int USING ears, DROP ears';

like(
	advice_for('ALTER TABLE pet ADD paws positive DEFAULT 4'),
	qr/ADD paws integer;.*SET DEFAULT 4;.*domain's constraints/s,
	'the advice adds no column of a domain that would rewrite the table again');

done_testing;
