# Running the etlantic command in TAP tests.
package EtlanticCommand;

use strict;
use warnings;

use EtlanticTest qw(shared_path start_node);
use Exporter qw(import);
use File::Spec;
use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils ();
use Test::More;

our @EXPORT_OK = qw(watched_node etlantic etlantic_json sql sql_rows write_file check_sarif @FORMATS);
our @FORMATS = qw(text json markdown sarif html);

my $node;
my $folder = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
my @sarif_files;

# Starts the server that the other functions use. The extension is not on its search path.
sub watched_node
{
	my ($setup) = @_;

	$node = start_node('main');
	@ENV{qw(PGHOST PGPORT PGDATABASE)} =    ## no critic (RequireLocalizedPunctuationVars)
	  ($node->host, $node->port, 'postgres');
	sql(qq{CREATE SCHEMA "Ext"; CREATE EXTENSION etlantic SCHEMA "Ext" CASCADE; $setup;
		SELECT etl_watch()});
	return $node;
}

sub sql
{
	my ($text) = @_;

	return $node->safe_psql('postgres',
		qq{SET search_path = public, "Ext"; SET client_min_messages = error; $text});
}

sub sql_rows
{
	my ($query) = @_;

	return decode_json(sql("SELECT coalesce(json_agg(r), '[]') FROM ($query) r"));
}

sub write_file
{
	my ($name, $contents) = @_;

	open my $file, '>:raw', "$folder/$name" or die "$name: $!";
	print {$file} $contents;
	close $file or die "$name: $!";
	return "$folder/$name";
}

# Gives the exit status, the output and the messages.
sub etlantic
{
	my @arguments = @_;
	my ($out, $err);

	IPC::Run::run([ 'etlantic', @arguments ], \undef, \$out, \$err);
	die "etlantic @arguments died of signal $?" if $? & 127;
	my $status = $? >> 8;
	push @sarif_files, write_file(@sarif_files . '.sarif', $out)
	  if $out ne '' && grep { /sarif$/ } @arguments;
	return ($status, $out, $err);
}

sub etlantic_json
{
	my @arguments = @_;
	my (undef, $out, $err) = etlantic(@arguments, '--format=json');

	die "etlantic @arguments: $err" if $out eq '';
	return decode_json($out);
}

# Validates every SARIF log that the test has had so far, also for what code scanning needs.
sub check_sarif
{
	my $schema = shared_path('samples/sarif/sarif-2.1.0.draft07.schema.json');
	my @runs = map { decode_json(PostgreSQL::Test::Utils::slurp_file($_))->{runs}[0] } @sarif_files;

	is(scalar(grep { !$_->{locations}[0]{physicalLocation} } map { @{ $_->{results} } } @runs),
		0, 'every SARIF result has a physical location');
	is(scalar(grep { !$_->{fullDescription} || !$_->{help} } map { @{ $_->{tool}{driver}{rules} } } @runs),
		0, 'and every rule its description and help');
  SKIP:
	{
		skip 'the SARIF schema is absent', 1 unless $schema;
		PostgreSQL::Test::Utils::command_ok(
			[ '/usr/bin/python3', '-m', 'jsonschema', (map { ('-i', $_) } @sarif_files), $schema ],
			@sarif_files . ' SARIF logs pass the schema');
	}
	return;
}

1;
