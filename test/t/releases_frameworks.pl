# The real Django, Rails and Alembic: a release is checked, submitted, approved once and deployed.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic sql write_file);
use File::Basename qw(dirname);
use File::Path qw(make_path);
use IPC::Run ();
use Test::More;

my $PYTHON = '/usr/bin/python3';
my $node = watched_node(q{CREATE ROLE app LOGIN; CREATE ROLE reviewer LOGIN; GRANT USAGE ON SCHEMA "Ext" TO PUBLIC;
	GRANT CREATE ON SCHEMA public TO app; GRANT pg_read_all_data TO app});
sql(q{SELECT etl_watch(profile => 'production'), etl_grant('reviewer', 'review')});
my $folder = dirname(write_file('empty', ''));
local @ENV{qw(PYTHONPATH PGUSER DATABASE_URL)} = ($folder, 'app', 'postgresql:///postgres');

# What a program prints, after "failed: " if it does.
sub run
{
	my @command = @_;
	my $output = '';
	my $succeeded = eval { IPC::Run::run(\@command, \undef, '>&', \$output) };

	return ($succeeded ? '' : 'failed: ') . $output;
}

sub as_superuser { my ($text) = @_; local $ENV{PGUSER} = 'postgres'; return sql($text) }

# Each release drops fax; then, outside any transaction, builds an index and drops pager; then renames name.
sub check_release
{
	my ($tool, $table, @migrate) = @_;
	my $psql = sub { my ($text) = @_; return run(qw(psql -Xqc), $text) };

	as_superuser("SET ROLE app; CREATE TABLE $table (id int PRIMARY KEY, name text, fax text, pager text, kept text);
		INSERT INTO $table VALUES (1, 'n', 'f', 'p', 'k')");
	my ($status, $out, $err) = etlantic(qw(schema check --submit --), @migrate);
	my ($id) = $out =~ /Release (\w+) was submitted/;

	is($status, 1, "$tool: the check says that the deploy would be refused") or return diag($err);
	is(scalar(() = $out =~ /would refuse it/g), 3, 'in three transactions');
	like(run(@migrate), qr/\Afailed.*refuses this change/s, 'and it is');
	is((etlantic(qw(schema approve -U reviewer), $id))[0], 0, 'the release is approved, once');
	like($psql->("ALTER TABLE $table $_"), qr/refuses this change/, "$_ does not pass on that")
	  for 'DROP kept', 'DROP fax, DROP kept', 'DROP pager';
	unlike(run(@migrate), qr/\Afailed/, 'the deploy passes');
	is( as_superuser(
			"SELECT * FROM $table; SELECT indisvalid FROM pg_index WHERE indexrelid = '${table}_name'::regclass;
			SELECT title FROM $table; SELECT status FROM etlantic.requests WHERE request = '$id';
			SELECT count(*) FROM etlantic.drift WHERE subject = 'public.$table'"),
		"1|n|k\nt\nn\nused\n0",
		'whole, and leaves neither an approval nor open drift');
	return like($psql->("ALTER TABLE $table DROP kept"), qr/refuses this change/, 'nothing passes afterwards');
}

SKIP:
{
	skip 'Django is not installed', 1 if run($PYTHON, '-c', 'import django, psycopg2') =~ /\Afailed/;

	make_path("$folder/store/migrations");
	write_file("$_/__init__.py", '') for qw(store store/migrations);
	write_file('settings.py', <<'PYTHON');
import os
SECRET_KEY = "test"
INSTALLED_APPS = ["store"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
PYTHON
	my @operations = (
		'migrations.SeparateDatabaseAndState(state_operations=[migrations.CreateModel("item",
			[("id", models.IntegerField(primary_key=True))]
			+ [(name, models.TextField(null=True)) for name in ("name", "fax", "pager", "kept")])]),
			migrations.RemoveField("item", "fax")',
		'AddIndexConcurrently("item", models.Index(fields=["name"], name="store_item_name")),
			migrations.RemoveField("item", "pager")',
		'migrations.RenameField("item", "name", "title")');
	write_file("store/migrations/m$_.py", <<"PYTHON") for 0 .. $#operations;
from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models
class Migration(migrations.Migration):
    atomic = $_ != 1
    dependencies = [("store", "m%d" % ($_ - 1))] if $_ else []
    operations = [$operations[$_]]
PYTHON
	check_release('Django', 'store_item', $PYTHON, qw(-m django migrate --settings=settings));
}

SKIP:
{
	skip 'Active Record is not installed', 1 if run(qw(ruby -rlogger -ractive_record -rpg -e 1)) =~ /\Afailed/;

	make_path("$folder/migrate");
	write_file("migrate/$_->[0].rb", "class $_->[1] < ActiveRecord::Migration[6.1]; $_->[2]; end")
	  for [ '1_drop_fax', 'DropFax', 'def change; remove_column :accounts, :fax; end' ],
	  [ '2_index_name', 'IndexName', 'disable_ddl_transaction!; def change
		add_index :accounts, :name, name: "accounts_name", algorithm: :concurrently; remove_column :accounts, :pager; end' ],
	  [ '3_rename_name', 'RenameName', 'def change; rename_column :accounts, :name, :title; end' ];
	check_release('Rails', 'accounts', qw(ruby -W0 -rlogger -ractive_record -e), <<"RUBY");
ActiveRecord::Base.establish_connection(ENV["DATABASE_URL"])
ActiveRecord::MigrationContext.new("$folder/migrate", ActiveRecord::SchemaMigration).migrate
RUBY
}

SKIP:
{
	skip 'Alembic is not installed', 1 if run($PYTHON, '-c', 'import alembic, psycopg2') =~ /\Afailed/;

	make_path("$folder/revisions/versions");
	write_file('revisions/env.py', <<'PYTHON');
import os
import sqlalchemy
from alembic import context
with sqlalchemy.create_engine(os.environ["DATABASE_URL"]).connect() as connection:
    context.configure(connection=connection, transaction_per_migration=True)
    with context.begin_transaction():
        context.run_migrations()
PYTHON
	my @upgrades = (
		'op.drop_column("people", "fax")',
		'with op.get_context().autocommit_block():
        op.create_index("people_name", "people", ["name"], postgresql_concurrently=True)
        op.drop_column("people", "pager")',
		'op.alter_column("people", "name", new_column_name="title")');
	write_file("revisions/versions/r$_.py", <<"PYTHON") for 0 .. $#upgrades;
from alembic import op
revision = "r$_"
down_revision = "r%d" % ($_ - 1) if $_ else None
def upgrade():
    $upgrades[$_]
PYTHON
	check_release('Alembic', 'people', $PYTHON, qw(-m alembic -c),
		write_file('alembic.ini', "[alembic]\nscript_location = $folder/revisions\n"), qw(upgrade head));
}

done_testing();
