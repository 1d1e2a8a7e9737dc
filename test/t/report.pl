# The HTML report and the dashboard queries; and odd names, in every format and file name.
use strict;
use warnings;

use Browser;
use EtlanticCommand qw(watched_node etlantic etlantic_json sql write_file check_sarif @FORMATS);
use Encode qw(decode_utf8);
use File::Basename qw(basename dirname);
use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = watched_node('');
sql(slurp_file('test/report/scene.sql'));

my %first_rows = (
	'Open drift, worst first' => qr/^public\.orders\|total\|type_narrowed\|breaking\|deploy\|/,
	'Changed queries and bodies' => qr/^public\.fee[(][)]\|2\|postgres\|.*^-SELECT 1\n\+SELECT 2/ms,
	'Changes each week, by impact' => qr/^[\d-]+\|breaking\|\d/,
	'The least stable subjects' => qr/^public\.orders\|3\|2$/m,
	'Contract coverage' => qr/^no contract\|1\nviolated\|1$/,
	'Whose consumers open drift affects' => qr/^analytics\|1\|public\.orders$/m,
	'Time to close drift' => qr/^breaking\|1\|00:/,
	'Refusals, and what became of them' => qr/^public\.customers\|deploy\|keep-data\|ana\|used\|/,
	'What a field has been' => qr/^decimal\(10,2\)\|.*\ndecimal\(8,2\)\|t\|deploy\|/);
my %queries = slurp_file('docs/dashboards.md') =~ /^### (.*)\n\n```sql\n([^`]*)```/mg;
sql(q{CREATE ROLE metabase; CREATE ROLE stranger; GRANT USAGE ON SCHEMA "Ext" TO PUBLIC;
	SELECT etl_grant('metabase', 'read')});
sql(qq{CREATE OR REPLACE FUNCTION fee() RETURNS int LANGUAGE sql AS '\nSELECT $_'}) for 1, 2;
is_deeply([ sort keys %queries ], [ sort keys %first_rows ], 'each documented query is tested');
like(sql("SET ROLE metabase; $queries{$_}"), $first_rows{$_}, $_) for sort keys %queries;

my (undef, $report) = etlantic(qw(schema history --format html));
my $same_minute = sub { return shift =~ s/as of <time>.*?<\/time>|\n\z//gr };
is($same_minute->($report), $same_minute->(sql('SELECT etl_history_report()')), 'the page is SQL\'s');
like(sql('SET ROLE metabase; SELECT etl_history_report()'), qr/board_report/, 'a reader gets it');
unlike(sql('SET ROLE stranger; SELECT etl_history_report()'), qr/orders/, 'and a stranger nothing');

my @names = (
	'<script>alert(1)</script>', '"><img src=x onerror=alert(1)>',
	"a|b\\|`c` **d** [e](f) \@g", '../../up/"it\'s"', "red\e[31m\xc2\x9b\xe2\x80\xae\nline", 'Orders');
my @quoted = map { '"' . s/"/""/gr . '"' } @names;
my $odd = $quoted[0];
sql(q{SELECT etl_watch(profile => 'development')});
sql("CREATE TABLE $_ (id int, " . join(', ', map { "$_ text" } @quoted) . ')') for @quoted;
sql("CREATE VIEW " . s/^"/"v/r . " AS SELECT $_ FROM $odd") for @quoted;

my $folder = dirname(write_file('marker', '')) . '/odd <dir>';
etlantic(qw(inspect --all --out), $folder);
opendir my $listing, $folder or die "$folder: $!";
my %files = map { (lc, 1) } grep { !/^\.\.?$/ } readdir $listing;
is(keys %files, 5 + 2 * @names, 'each subject has a file of its own, in any letter case');
is_deeply([ grep { !/^\w[\w.-]*\.json\z/ } keys %files ], [], 'with a plain name');
is((etlantic(qw(check --fail-on informational --against), $folder))[0], 0, 'and reads back');

my $drop = "ALTER TABLE $odd " . join(', ', map { "DROP $_ CASCADE" } @quoted);
my $migration = write_file('a b#<i>.sql', $drop);
my $control = qr/[\x00-\x09\x0b-\x1f]|\xc2\x9b|\xe2\x80\xae/;

sub stays_text
{
	my @arguments = @_;

	for my $format (@FORMATS)
	{
		my (undef, $out, $err) = etlantic(@arguments, "--format=$format");

		like($out, qr/alert/, "$arguments[0] as $format has the names") unless $format eq 'sarif';
		unlike($out . $err, $control, "$arguments[0] as $format has no control character");
		if ($format eq 'markdown')
		{
			IPC::Run::run([qw(cmark-gfm --unsafe -e table -e autolink)], \(my $text = $out), \$out);
			unlike($out, qr/<a |<strong>d/, 'no link or emphasis');
		}
		unlike($out, qr/<script|<img/, 'no markup') if $format =~ /markdown|html/;
	}
	return;
}

stays_text(qw(check --migration), $migration);
stays_text('inspect', "public.$odd\@latest");
stays_text('impact', $odd, 'customers');
sql($drop);
stays_text(@$_)
  for [qw(check --against), $folder], ['check'], ['history'], [ 'propose', $odd ],
  [ 'diff', "$odd\@1", $odd ];
is_deeply(
	[ sort map { $_->{path} } @{ etlantic_json('diff', "$odd\@1", $odd) } ],
	[ sort map { decode_utf8($_) } @quoted ],
	'JSON keeps the names exactly');
unlike((etlantic('diff', $quoted[4] . '@9', 'orders'))[2], $control, 'an error is safe too');

# Gives a file of fontconfig's settings under which FAMILY is the machine's only font.
sub only_font
{
	my ($family) = @_;
	my $fonts = dirname($folder) . "/$family";

	IPC::Run::run([ 'fc-list', '--format=%{file}\n', $family ], \undef, \my $paths);
	$paths or die "the font $family is not installed";
	mkdir $fonts or die "$fonts: $!";
	symlink $_, "$fonts/" . basename($_) for split /\n/, $paths;
	return write_file("$family.conf", "<fontconfig><dir>$fonts</dir><cachedir>$fonts.cache</cachedir></fontconfig>");
}

# Gives what the page PROBE measures in a browser that has only the font FAMILY.
sub measure
{
	my ($probe, $family) = @_;
	local $ENV{FONTCONFIG_FILE} = only_font($family);

	IPC::Run::run(
		[
			Browser::command(),
			'--allow-file-access-from-files', "--user-data-dir=$probe.$family", '--dump-dom',
			"file://$probe"
		],
		\undef, \my $dom, \my $messages, IPC::Run::timeout(120));
	my ($seen) = $dom =~ m{<pre id="seen">(.+?)</pre>}s or diag $messages;

	return decode_json($seen);
}

SKIP:
{
	# The last is wide and proportional.
	my @families = ('DejaVu Sans Mono', 'Noto Sans Mono', 'DejaVu Serif');

	skip 'the browser runs only with the system\'s server', scalar @families
	  unless Browser::is_wanted();
	write_file('report.html', (etlantic(qw(history --format html)))[1]);

	# The report forbids scripts, so a page around it takes the measurements.
	my $probe = write_file('probe.html', slurp_file('test/report/probe.html'));

	is_deeply(
		measure($probe, $_),
		{
			sections => 5 + 2 * @names,
			foreignElements => 0,
			brokenLinks => 0,
			overflows => [ 0, 0 ],
			hasOddHeading => 1,
			versions => 4,
			total => 'total|decimal(10,2) violated|decimal(10,2)|decimal(8,2) changed',
			boxes => 4,
			steps => 2,
			overlappingBoxes => 0,
			outOfSight => 0,
			smallestText => 12,
			reviewer => 'ana'
		},
		"the browser draws the report in $_") for @families;
}

# What is open is never left out, however much has come since.
sql(<<'SQL');
SELECT count(etl_schema_acknowledge(etlantic.reference(subject))) FROM (SELECT DISTINCT subject FROM etlantic.drift) d;
SELECT etl_watch(profile => 'shop');
CREATE TABLE wide (first int DEFAULT 7, second int);
ALTER TABLE wide ALTER first DROP DEFAULT, ALTER second TYPE smallint;
ALTER TABLE orders ALTER total TYPE numeric(7,2);
DO $$ BEGIN FOR n IN 1..100 LOOP
	EXECUTE format('ALTER TABLE wide ADD c%s int', n); COMMIT; END LOOP; END $$;
ALTER TABLE customers ADD later int;
SQL
my $page = sql(q{SELECT etl_history_report('{wide}')});
like($page, qr/Version 2<.*open, observed.*type narrowed.*Settled versions not shown: 81/s, 'an open version stays');
like($page, qr{default changed.*7 &rarr; <em>none</em>}, 'a dropped default reads as one');
is(scalar(() = $page =~ /<tr><th><code>/g), 102, 'every field is there');
like($page, qr/history was not verified/, 'a narrow report claims no verification');

$page = sql(q{SELECT etl_history_report(versions => 1, sections => 0)});
is_deeply([ sort $page =~ /<h2>(\S+) /g ], [qw(public.orders public.wide)], 'open subjects stay');
like($page, qr/Settled subjects not shown: 16/, 'and the others are counted');
like($page, qr/Capture is on.*The history verifies/, 'a sound history is shown as such');
is(scalar(() = sql(q{SELECT etl_history_report('{orders}')}) =~ /board_report/g), 2, 'each version has its graph');

$node->psql('postgres', 'ALTER TABLE customers DROP later, DROP email');
my $request = sql(q{SELECT request FROM etlantic.requests WHERE status = 'waiting'});
$page = sql(q{SELECT etl_history_report('{customers}', versions => 1)});
like($page, qr{waits for approval.*field removed</b> <code>email.*etlantic schema approve $request}s, 'a refusal waits, with its change');
like($page, qr/Moved to addresses/, 'an approval is not hidden by newer events');
unlike(sql(q{SELECT etl_history_report('{orders}')}), qr/waits for approval/, 'the report of another subject lacks the refusal');

sql(q{SET session_replication_role = replica; UPDATE etlantic.version_log SET application = 'forged' WHERE subject = 'public.orders'});
sql(sql(q{SELECT format('ALTER EVENT TRIGGER %I DISABLE', min(evtname)) FROM pg_event_trigger}));
$page = sql('SELECT etl_history_report()');
like($page, qr/Changes may be missing.*switched off.*does not verify.*public\.orders/, 'a forged row, and capture being off, are shown');
unlike($page, qr/Capture is on|The history verifies/, 'and nothing says otherwise');

check_sarif();
done_testing();
