# A change is judged and recorded in the same way whether the versions before it are in the history
# or still pending. They stay pending after COMMIT PREPARED, and while the SQL awaits its update.
use strict;
use warnings;

use EtlanticRelease qw(for_each_release install_current release_node update_extension $UPDATE);
use EtlanticTest qw(error_of problems);
use Test::More;

my $SETUP = q{
	CREATE EXTENSION etlantic CASCADE;
	CREATE TABLE gone (id int, keep text);
	CREATE TABLE items (id int, code text);
	CREATE TABLE orders (id int, total int);
	CREATE VIEW totals AS SELECT total FROM orders;
	SELECT etl_policy_set('guarded', '{"rules": [
		{"kind": "subject_removed", "action": "require_approval", "grace": "1 hour"},
		{"kind": "field_renamed", "action": "quarantine"},
		{"impact": "breaking", "action": "require_approval"}]}');
	SELECT etl_watch(profile => 'guarded');};

# Each statement, and whether the policy lets it commit.
my @STATEMENTS = (
	[ 'ALTER TABLE gone ADD extra int',                       1 ],
	[ 'DROP TABLE gone',                                      1 ],
	[ 'CREATE TABLE gone (id int)',                           0 ],
	[ 'CREATE TABLE gone (id int, keep text, extra bigint)',  1 ],
	[ 'ALTER TABLE items RENAME code TO sku',                 1 ],
	[ 'ALTER TABLE items ADD price int',                      1 ],
	[ 'ALTER TABLE orders RENAME total TO amount',            1 ],
	[ 'ALTER TABLE orders RENAME amount TO total',            1 ]);

my $OUTCOME = q{
	SELECT subject, kind, path, action, state FROM etlantic.changes
	WHERE kind <> 'definition_changed' ORDER BY subject, version, kind;
	SELECT subject, gate_open FROM etlantic.subjects WHERE subject LIKE 'public.%' ORDER BY 1;
	SELECT subject, path, consumer FROM etlantic.impacts ORDER BY 1, 2, 3};

sub run_statements
{
	my ($node, $database, $form) = @_;

	for (@STATEMENTS)
	{
		my ($statement, $commits) = @$_;
		my $failed = error_of($node, $database, sprintf $form, $statement) =~ /ERROR/;

		is($failed ? 0 : 1, $commits, "$database: $statement");
	}
	return;
}

# A transaction that has read one of our tables goes on to DDL while the update waits for it.
sub check_update_beside_reader
{
	my ($node) = @_;
	my $reader = $node->background_psql('busy');
	my $updater = $node->background_psql('busy');

	$reader->query_safe('BEGIN; SELECT count(*) FROM etlantic.version_log');
	$updater->query_until(qr/started/, "\\echo started\nSET ROLE second; $UPDATE;\n");
	$node->poll_query_until('busy', 'SELECT bool_or(NOT granted) FROM pg_locks') or die 'the update did not wait';
	is($reader->query_safe('SELECT count(*) FROM etlantic.audit; COMMIT'), 2, 'a reader goes on beside the update');
	is( $updater->query_safe(
			q{SELECT ok FROM etl_status() WHERE item = 'version';
			  SELECT count(*) FROM pg_shdepend WHERE refobjid = 'second'::regrole AND deptype = 'o'}),
		"t\n0", 'which then ends, and leaves nothing to the superuser who ran it');
	$_->quit for $reader, $updater;
	return;
}

sub check_release
{
	my ($release) = @_;
	my $node = release_node($release, 'pending');

	$node->safe_psql('postgres', 'CREATE ROLE second SUPERUSER');
	for my $database (qw(plain prepared waiting busy))
	{
		$node->safe_psql('postgres', "CREATE DATABASE $database");
		$node->safe_psql($database, $SETUP);
	}
	install_current($node);
	$node->restart;
	update_extension($node, $_) for qw(plain prepared);

	run_statements($node, 'plain', '%s');
	my $expected = $node->safe_psql('plain', $OUTCOME);
	like($expected, qr/^public\.items\|f\npublic\.orders\|t$/m, 'a rename closes a gate, and its undoing opens it');
	like($expected, qr/^public\.orders\|total\|public\.totals$/m, 'the impact is stored');

	run_statements($node, 'prepared', q{BEGIN; %s; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'});
	$node->safe_psql('prepared', 'SET client_min_messages = error; SELECT etl_schema_monitor()');
	run_statements($node, 'waiting', '%s');
	update_extension($node, 'waiting');
	for my $database (qw(prepared waiting))
	{
		is($node->safe_psql($database, $OUTCOME), $expected, "$database: the history is that of plain commits");
		is(problems($node, $database), '', "$database: it verifies, and has no drift");
	}
	check_update_beside_reader($node);
	$node->stop;
	return;
}

for_each_release(\&check_release);
