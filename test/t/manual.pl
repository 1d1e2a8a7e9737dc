# The manual's examples run and give what it shows, its links lead somewhere, and its reference and
# tables of codes, kinds and risks are complete.
use strict;
use warnings;

use File::Basename qw(dirname);
use Manual qw(check_examples read_pages start_servers);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my %pages = read_pages('.');
my $node = start_servers('manual');

sub anchors_of
{
	my ($text) = @_;
	return map { lc s/[^\w -]//gr =~ tr/ /-/r } $text =~ /^#+ (.*)/mg;
}

sub is_broken
{
	my ($page, $link) = @_;
	my ($file, $anchor) = split /#/, $link;
	my $path = $file eq '' ? $page : dirname($page) . "/$file";

	return !-e $path || defined $anchor && !grep { $_ eq $anchor } anchors_of(slurp_file($path));
}

for my $page (sort keys %pages)
{
	is_deeply([ grep { is_broken($page, $_) } $pages{$page} =~ /\]\(([\w\/.#-]+)\)/g ],
		[], "the links of $page lead somewhere");
	ok(index($pages{'README.md'}, "($page)") >= 0, "the README lists $page") if $page ne 'README.md';
}

my $reference = $node->safe_psql('template1', slurp_file('test/fixtures/reference.sql'));
is_deeply([ split /\n/, $pages{'docs/reference.md'} ], [ split /\n/, $reference ], 'the reference is up to date')
  or diag('docs/development.md has the command that prints it again.');
is( $node->safe_psql(
		'template1', q{
		SELECT o.identity
		FROM pg_extension e JOIN pg_depend d ON refobjid = e.oid AND deptype = 'e',
			pg_identify_object(classid, objid, 0) o
		WHERE extname = 'etlantic' AND obj_description(objid, classid::regclass::name) IS NULL
			AND (o.type = 'view' OR o.schema <> 'etlantic' AND o.type IN ('function', 'procedure'))}),
	'', 'every public function and view has a comment');

my %own_codes;
$own_codes{s/\W//gr} = 1 for slurp_file('src/model/errcodes.h') =~ /MAKE_SQLSTATE\((.*)\)/g;
like($pages{'docs/codes.md'}, qr/`$_`/, "code $_ is listed") for sort keys %own_codes;

# An unknown word's error lists all the known ones.
my %changes = (kind => '{"kind": "?"}', risk => '{"kind": "hazard", "risks": ["?"]}');
for my $what (sort keys %changes)
{
	my (undef, undef, $error) = $node->psql('template1', qq{SELECT '{"changes": [$changes{$what}]}'::change_set});
	my ($words) = $error =~ /unknown $what .*; use one of (.*)/ or die "no list of each $what: $error\n";

	is_deeply([ grep { $pages{'docs/changes.md'} !~ /^\| [^|]*`$_`/m } split /, /, $words ],
		[], "every $what is listed");
}

check_examples($_, $pages{$_}) for sort keys %pages;

done_testing();
