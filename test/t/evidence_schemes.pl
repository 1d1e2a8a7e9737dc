# Signature schemes: the rows of each release verify beside new ones, in any encoding, and at a hub.
use strict;
use warnings;

use EtlanticRelease qw(for_each_release release_node install_current update_extension run_program);
use Evidence qw(fill_evidence evidence_tables);
use Test::More;

my $node;

sub sql
{
	my ($database, $text) = @_;
	return $node->safe_psql($database, "SET client_encoding = UTF8; SET client_min_messages = error;\n$text");
}

sub codes
{
	my ($database, $seal) = @_;
	return sql($database, 'SELECT DISTINCT code FROM etl_history_verify(' . ($seal ? "'$seal'" : '') . ')');
}

# The codes that verification gives after an edit, which is then undone.
sub codes_after
{
	my ($database, $edit) = @_;

	return sql(
		$database, qq{BEGIN; SET session_replication_role = replica; $edit;
		SELECT DISTINCT code FROM etl_history_verify(); ROLLBACK});
}

# Imports what a database has after the hub's position, or all of it.  Gives "added|known".
sub send_history
{
	my ($source, $hub, $from_start) = @_;
	my $since = $from_start ? '' : sql($hub, "SELECT position FROM etlantic.origins WHERE origin = '$source'");
	my $bundle = sql($source, "SELECT bundle FROM etl_history_export('$since')");

	return sql($hub, "SELECT added, known FROM etl_history_import('$bundle')");
}

# Signs jsonb whose keys are ordered one way in LATIN1 and another in UTF8, and impacts with accents.
sub write_accents
{
	my ($database, $table) = @_;

	return sql(
		$database, qq{
		CREATE TABLE "$table" (prix int, "durée" int, a int, b int);
		SELECT etl_lineage_load('{"consumers": [{"name": "café", "kind": "dashboard",
			"reads": [{"subject": "public.\\"$table\\"", "fields": ["durée"]}]}]}', 'manual', '$table');
		ALTER TABLE "$table" DROP "durée";
		ALTER TABLE "$table" DROP a;
		ALTER TABLE "$table" DROP b;
		SELECT etl_schema_acknowledge('public."$table"');
		SELECT etl_schema_record('s3://$table', etl_schema_inspect('"$table"'),
			'{"sampling": {"éé": 1, "abc": [{"üü": "ñ", "xyz": null}]}}')});
}

sub restore_as
{
	my ($source, $copy, $encoding) = @_;
	my (undef, $dump) = run_program($node, $source, 'pg_dump');

	sql('postgres', "CREATE DATABASE $copy ENCODING '$encoding' TEMPLATE template0");
	return $node->safe_psql($copy, $dump);
}

sub check_schemes
{
	my ($seal) = @_;
	my $versions = 'UPDATE etlantic.version_log SET';

	is(sql('shop', 'SELECT DISTINCT scheme FROM etlantic.version_log ORDER BY 1 NULLS FIRST'),
		"\n2", 'old rows keep their scheme, and new ones state theirs');
	is(codes('shop', $seal), '', 'both verify, and the old seal holds');
	is(codes_after('shop', "$versions scheme = $_ WHERE scheme = 2"), 'bad_signature', "a scheme cannot become $_")
	  for 'NULL', 1, 0, 3;
	is(codes_after('shop', "$versions scheme = $_ WHERE scheme IS NULL"),
		'bad_signature', "an old row cannot have $_ in a later scheme's column")
	  for 1, 2;

	sql('shop', "ALTER TABLE etlantic.$_ ADD remark text DEFAULT 'unsigned'") for evidence_tables($node, 'shop');
	sql('shop', 'ALTER TABLE t ADD d int');
	is(codes('shop', $seal), '', 'a new column with a default breaks no signature');
	send_history('shop', 'new_hub');
	is(sql('new_hub', q{SELECT count(*) FROM etlantic.hub_evidence WHERE detail ? 'remark'}),
		0, 'and is not exported');
	return;
}

sub check_encodings
{
	my ($seal) = @_;
	my $accented = q{etlantic.impact_log WHERE results::text LIKE '%café%'};

	write_accents('latin', 'été');
	is(sql('latin', "SELECT count(DISTINCT coalesce(scheme, 1)) FROM $accented"), 2, 'both schemes have accents');
	is(codes('latin', $seal), '', 'they verify in LATIN1');
	restore_as('latin', 'unicode', 'UTF8');
	is(codes('unicode', $seal), '', 'and after a restore into UTF8, where the seal holds');
	is(codes_after('unicode', q{UPDATE etlantic.impact_log SET results = replace(results::text, 'é', 'è')::jsonb}),
		'bad_signature', 'a changed accent is found');
	is(codes_after('latin', q{UPDATE etlantic.impact_log SET results = replace(results::text, 'é', 'Ã©')::jsonb}),
		'bad_signature', 'and so is a changed encoding');
	write_accents('unicode', 'noël');
	restore_as('unicode', 'latin_again', 'LATIN1');
	is(codes('latin_again', $seal), '', 'the way back verifies too');

	sql('unicode', q{SELECT etl_history_prune('0')});
	is(sql('unicode', 'SELECT count(DISTINCT coalesce(scheme, 1)) FROM etlantic.impact_log WHERE results IS NULL'),
		2, 'pruning takes results of both schemes');
	is(codes('unicode', $seal), '', 'and leaves the hashes that were signed');

	send_history('latin', $_) for 'hub', 'latin_hub';
	restore_as('latin_hub', 'unicode_hub', 'UTF8');
	is(codes($_), '', "rows from LATIN1 verify in $_") for qw(hub latin_hub unicode_hub);
	return;
}

for_each_release(
	sub {
		my ($release) = @_;

		$node = release_node($release, 'schemes');
		sql('postgres', "CREATE DATABASE $_") for qw(shop hub late_hub);
		sql('postgres', "CREATE DATABASE $_ ENCODING 'LATIN1' TEMPLATE template0") for qw(latin latin_hub);
		sql($_, 'CREATE EXTENSION etlantic CASCADE; CREATE TABLE t (a int); SELECT etl_watch()')
		  for qw(shop hub late_hub latin latin_hub);
		fill_evidence($node, 'shop', 'alice');
		write_accents('latin', 'hôtel');
		my %tokens = map { $_ => sql($_, "SELECT etl_origin_create('$_')") } qw(shop latin);
		my $add_origins = join '', map { "SELECT etl_origin_add('$_');" } values %tokens;
		sql($_, $add_origins) for qw(hub late_hub latin_hub);
		send_history(@$_) for [qw(shop hub)], [qw(shop late_hub)], [qw(latin hub)], [qw(latin latin_hub)];
		sql('shop', 'ALTER TABLE t ADD b int');
		my $old_bundle = sql('shop', 'SELECT bundle FROM etl_history_export()');
		my %seals = map { $_ => sql($_, 'SELECT etl_history_seal()') } qw(shop latin);

		install_current($node);
		$node->restart;
		is(codes('shop', $seals{shop}), '', 'the new library verifies tables that are not updated');
		is(sql('shop', 'SELECT etl_history_seal()'), $seals{shop}, 'and gives the same seal');
		restore_as('shop', 'restored', 'UTF8');
		is(codes('restored', $seals{shop}), '', 'their dump verifies in the new tables');

		sql('postgres', 'CREATE DATABASE new_hub');
		sql('new_hub', "CREATE EXTENSION etlantic CASCADE; $add_origins");
		is(sql('new_hub', "SELECT added > 0 FROM etl_history_import('$old_bundle')") . codes('new_hub'),
			't', 'an old bundle imports at a new hub, and verifies');
		update_extension($node, $_) for qw(hub latin latin_hub);
		like(sql('hub', "SELECT added, known FROM etl_history_import('$old_bundle')"),
			qr/\A[1-9]\d*[|][1-9]/, 'a hub that is updated first takes what is new in it');

		update_extension($node, $_) for qw(shop late_hub);
		sql('shop', 'ALTER TABLE t ADD c int');
		for my $hub (qw(hub late_hub))
		{
			like(send_history('shop', $hub), qr/\A[1-9]\d*[|]0\z/, "$hub goes on from its position");
			like(send_history('shop', $hub, 1), qr/\A1[|][1-9]/, 'rows that are sent again are no fork');
			is(codes($hub), '', 'and all verify');
		}
		check_schemes($seals{shop});
		check_encodings($seals{latin});
		$node->stop;
	});
