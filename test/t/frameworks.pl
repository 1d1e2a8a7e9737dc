# The set-up of docs/frameworks.md, taken from that page, with the real Rails, Django and Alembic.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use IPC::Run;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $PYTHON = '/usr/bin/python3';
my %example = slurp_file('docs/frameworks.md') =~ /^```(?:ruby|python)\n(# \S+\w).*?\n(.*?)^```/msg;

my $node = start_node();
my $folder = $node->basedir;
local @ENV{qw(PGHOST PGPORT PYTHONPATH)} = ($node->host, $node->port, $folder);

sub sql { my ($database, $text) = @_; return $node->safe_psql($database, "SET client_min_messages = error; $text") }

# What a program prints, after "failed: " if it does.
sub run
{
	my @command = @_;
	my $output = '';
	my $succeeded = eval { IPC::Run::run(\@command, \undef, '>&', \$output) };

	return ($succeeded ? '' : 'failed: ') . $output;
}

# Passes if a migration is refused, and succeeds after the call that its error gave.
sub check_approval
{
	my ($tool, $migrate) = @_;
	my $output = $migrate->();
	my ($call) = $output =~ /\Afailed: .*?(SELECT etl_schema_approve[(].*?[)]);/s;

	ok($call, "$tool: a breaking migration is refused") or return diag($output);
	sql('shop', "SET SESSION AUTHORIZATION reviewer; $call");
	return unlike($migrate->(), qr/\Afailed/, "$tool: and passes once it is approved");
}

sql('postgres', 'CREATE ROLE app LOGIN CREATEDB; CREATE ROLE reviewer');
sql('template1', q{CREATE EXTENSION etlantic; SELECT etl_watch(profile => 'production'), etl_grant('reviewer', 'review')});
sql('postgres', 'CREATE DATABASE shop OWNER app');
sql('shop', 'SELECT etl_watch(); SET ROLE app; CREATE EXTENSION pgcrypto; CREATE TABLE accounts (id int, fax text)');

SKIP:
{
	skip 'Active Record is not installed', 1 if run(qw(ruby -rlogger -ractive_record -rpg -e 1)) =~ /\Afailed/;

	my $rails = sub {
		my ($role, $database, $code) = @_;

		return run(qw(ruby -W0 -rlogger -ractive_record -e), <<"RUBY");
ActiveRecord::Migration.verbose = false
CONFIG = {adapter: "postgresql", database: "$database", username: "$role", template: "template0"}
TASKS = ActiveRecord::Tasks::DatabaseTasks
ActiveRecord::Base.establish_connection(CONFIG)
Dir.chdir("$folder")
$code
RUBY
	};
	my $dump = 'File.open("schema.rb", "w") { |file| ActiveRecord::SchemaDumper.dump(ActiveRecord::Base.connection, file) }
		TASKS.structure_dump(CONFIG, "structure.sql")';
	my %load = (schema => 'load "schema.rb"', structure => 'TASKS.structure_load(CONFIG, "structure.sql")');

	for my $case ([ 'postgres', '' ], [ 'app', $example{'# config/initializers/etlantic.rb'} ])
	{
		my ($role, $initializer) = @$case;

		is($rails->('app', 'shop', "$initializer\n$dump"), '', "Rails dumps the schema for $role");
		for my $format (sort keys %load)
		{
			my $database = "${role}_$format";

			sql('postgres', "CREATE DATABASE $database OWNER app TEMPLATE template0");
			unlike($rails->($role, $database, $load{$format}), qr/\Afailed|ERROR/, "$role loads the $format");
			is(sql($database, 'ALTER TABLE accounts DROP fax; TABLE accounts'), '', 'and no policy holds there');
		}
	}
	unlike(slurp_file("$folder/structure.sql") . slurp_file("$folder/schema.rb"),
		qr/etlantic/, 'the initializer leaves no word of etlantic');

	mkdir "$folder/migrate" or die "mkdir: $!";
	append_to_file("$folder/migrate/1_drop_fax.rb",
		'class DropFax < ActiveRecord::Migration[6.1]; def change; remove_column :accounts, :fax; end; end');
	check_approval('Rails',
		sub { $rails->('app', 'shop', 'ActiveRecord::MigrationContext.new("migrate", ActiveRecord::SchemaMigration).migrate') });
}

SKIP:
{
	skip 'Django is not installed', 1 if run($PYTHON, '-c', 'import django, psycopg2') =~ /\Afailed/;

	my $django = sub { my @arguments = @_; return run($PYTHON, qw(-m django), @arguments, '--settings=settings') };

	mkdir "$folder/$_" or die "mkdir: $!" for qw(store store/migrations);
	append_to_file("$folder/$_/__init__.py", '') for qw(store store/migrations);
	append_to_file("$folder/settings.py", <<"PYTHON");
SECRET_KEY = "test"
INSTALLED_APPS = ["store"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop", "USER": "app"}}
$example{'# settings.py'}
PYTHON
	append_to_file("$folder/store/migrations/$_->[0].py", <<"PYTHON")
from django.db import migrations, models
class Migration(migrations.Migration):
    dependencies = [$_->[1]]
    operations = [migrations.$_->[2]]
PYTHON
	  for [ 'one', '', 'CreateModel("item", [("id", models.AutoField(primary_key=True)), ("fax", models.TextField())])' ],
	  [ 'two', '("store", "one")', 'RemoveField("item", "fax")' ];
	append_to_file("$folder/store/tests.py", <<'PYTHON');
from django.db import connection
from django.test import TransactionTestCase
class Columns(TransactionTestCase):
    def test_migrated(self):
        self.assertEqual(len(connection.introspection.get_table_description(connection.cursor(), "store_item")), 1)
PYTHON

	like($django->(qw(test store)), qr/\A(?!failed).*Ran 1 test/s, "Django's tests run every migration");
	check_approval('Django', sub { $django->('migrate') });
	is(join(' ', $django->('inspectdb') =~ /db_table = '(\w+_log|shapes|store_item)'/g),
		'store_item', 'inspectdb sees none of our tables');
}

SKIP:
{
	skip 'Alembic is not installed', 1 if run($PYTHON, '-c', 'import alembic, psycopg2') =~ /\Afailed/;

	my $dropped = sub {
		my ($options) = @_;

		return run($PYTHON, qw(-W ignore -c), <<"PYTHON");
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
$example{'# env.py'}
connection = sqlalchemy.create_engine("postgresql://app@/shop").connect()
context = MigrationContext.configure(connection, opts=dict(include_schemas=True, $options))
print(*sorted({str(step[1].schema) for step in compare_metadata(context, sqlalchemy.MetaData())
               if step[0] == "remove_table"}))
PYTHON
	};

	is($dropped->(''), "None etlantic etlantic_redacted\n", 'autogenerate would drop every table that has no model');
	is($dropped->('include_name=include_name'), "None\n", 'but not ours, with the filter');
}

done_testing();
