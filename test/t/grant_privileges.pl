# A right can be used in a database that has taken its usual privileges from PUBLIC.
use strict;
use warnings;

use EtlanticTest qw(start_node error_of);
use Test::More;

my $node = start_node();

sub sql { my ($text) = @_; return $node->safe_psql('postgres', "SET client_min_messages = error; $text") }
sub said { my ($text, $role) = @_; return error_of($node, 'postgres', $text, $role) }

sql(q{CREATE ROLE "The reviewer" LOGIN; CREATE ROLE lead LOGIN; CREATE ROLE second LOGIN; CREATE ROLE masked LOGIN;
	  CREATE EXTENSION etlantic; CREATE TABLE t (id int, a int); SELECT etl_watch(profile => 'production');
	  CREATE FUNCTION etl_schema_approve(int) RETURNS int LANGUAGE sql RETURN 1});
is(said(q{BEGIN; SELECT etl_grant('lead', 'admin'); ROLLBACK}), '', 'usually a grant needs no privilege');

sql('REVOKE ALL ON SCHEMA public, etlantic, etlantic_redacted FROM PUBLIC;
	 REVOKE ALL ON ALL ROUTINES IN SCHEMA public FROM PUBLIC');
my ($approval) = said('ALTER TABLE t DROP a') =~ /(SELECT etl_schema_approve[(].*?[)]);/;
like(said(q{SELECT etl_grant('The reviewer', 'review')}),
	qr/NOTICE.*GRANT USAGE ON SCHEMA public TO "The reviewer"/s, 'it says what else it grants');
is(said("$approval; TABLE etlantic.refusals; SELECT etl_status()", 'The reviewer'), '', 'and the reviewer can approve');
like(said("SELECT $_", 'The reviewer'), qr/permission denied for function/, "but not call $_")
  for 'etl_schema_approve(1)', q{etl_policy_set('a', '{}')};
is(said(q{SELECT etl_grant('The reviewer', 'read')}), '', 'nothing is granted twice');

sql(q{SELECT etl_grant('lead', 'admin'), etl_grant('masked', 'redacted')});
is(said('TABLE etlantic_redacted.history', 'masked'), '', 'a masked role reaches its views');

sql('REVOKE CONNECT ON DATABASE postgres FROM PUBLIC; GRANT CONNECT ON DATABASE postgres TO lead');
my ($statements) = said(q{SELECT etl_grant('second', 'review')}, 'lead') =~ /WARNING.*Have a superuser run:(.*)/s;
like($statements, qr/GRANT CONNECT/, 'an admin is told what it cannot grant');
sql($statements);
is(said(q{SELECT etl_schema_approve('0123456789abcdef0123456789abcdef')}, 'second'), '', 'and that is enough');

done_testing();
