# The extension installs, loads and uninstalls on a server that preloads nothing.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use Test::More;

my $node = start_node();
my $schemas = q{SELECT count(*) FROM pg_namespace WHERE nspname = 'etlantic'};

is($node->safe_psql('postgres', 'SHOW shared_preload_libraries'), '', 'nothing is preloaded');

$node->safe_psql('postgres', q{CREATE EXTENSION etlantic CASCADE; LOAD 'etlantic'});
is($node->safe_psql('postgres', $schemas), 1, 'the extension creates its schema');

$node->safe_psql('postgres', 'DROP EXTENSION etlantic');
is($node->safe_psql('postgres', $schemas), 0, 'dropping the extension removes the schema');

done_testing();
