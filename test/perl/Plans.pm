# Running the scripts of "etlantic schema plan", with pg_dump as the judge.
package Plans;

use strict;
use warnings;

use EtlanticCommand qw(etlantic write_file);
use Exporter qw(import);
use PostgreSQL::Test::Utils qw(run_command);

our @EXPORT_OK = qw(schema_of run_script run_plan);

# Gives the dump of a database's schema, with the columns of each table sorted.
sub schema_of
{
	my ($database) = @_;
	my ($dump, $errors) = run_command([ 'pg_dump', '--schema-only', '-d', $database // 'postgres' ]);

	die $errors if $dump eq '';
	$dump =~ s/^(?:--|\\(?:un)?restrict|\w+ EVENT TRIGGER etlantic_|.*FUNCTION etlantic\.on_).*\n//mg;
	$dump =~ s{^(CREATE [A-Z ]*TABLE [^\n]*\(\n)(.*?)\n\)}{$1 . join("\n", sort split /,\n/, $2) . "\n)"}msge;
	return $dump =~ s/\n+/\n/gr;
}

# Runs a script in psql, and gives its errors.
sub run_script
{
	my ($script, $database) = @_;
	my (undef, $errors) =
	  run_command([ 'psql', '-Xq', '-d', $database // 'postgres', '-f', write_file('plan.sql', $script) ]);

	return join "\n", $errors =~ /((?:ERROR|error|invalid command).*)/g;
}

# Plans with these arguments and runs the script. Gives any errors, and the script.
sub run_plan
{
	my @arguments = @_;
	my ($status, $script, $errors) = etlantic('schema', 'plan', @arguments);

	return ($status == 0 ? run_script($script) : "status $status: $errors", $script);
}

1;
