# The web app in Chromium: each screen and each decision, by keyboard, with markup in the names.
# WEB_PICTURES may name a folder, which then gets a picture of each screen.
use strict;
use warnings;

use Browser;
use EtlanticCommand qw(watched_node sql);
use EtlanticServe;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

plan skip_all => 'the browser runs only with the system\'s server' unless Browser::is_wanted();

my $node = watched_node('');
sql(slurp_file("test/$_/scene.sql")) for qw(report web);
rename $node->data_dir . '/pg_hba.conf', $node->data_dir . '/old_hba.conf' or die "pg_hba.conf: $!";
$node->append_conf('pg_hba.conf', qq{local all "<b>rita",masked scram-sha-256\nlocal all all trust});
$node->restart;

my $server = EtlanticServe->start;
my $browser = Browser->start(slurp_file('test/web/probe.js'));
my @LOOKS = ([ 1280, 'light' ], [ 390, 'dark' ], [ 1280, 'dark' ], [ 390, 'light' ]);
my $turn = 0;

# Perl's last clean-up comes too late to end them, if the test dies.
END { undef $browser }

# Checks the screen at both widths in both schemes. The keys that follow meet each of these in turn.
sub is_readable
{
	my ($name) = @_;

	for my $look (@LOOKS)
	{
		$browser->emulate(@$look);
		is_deeply($browser->ask('faults'), [], "$name can be read at @$look") or diag explain $browser->ask('faults');
		$browser->save_picture("$ENV{WEB_PICTURES}/" . join('-', $name =~ s/\W+/_/gr, @$look) . '.png') if $ENV{WEB_PICTURES};
	}
	return $browser->emulate(@{ $LOOKS[ $turn++ % @LOOKS ] });
}

# Gives the text after a control was used.
sub after
{
	my ($control, $pattern) = @_;

	$browser->choose(ref $control ? @$control : $control);
	return $browser->text($pattern);
}

sub visit
{
	my ($screen, $pattern) = @_;
	return $browser->visit("$server->{url}/#/$screen", $pattern);
}

sub log_in
{
	my ($role, $password, $pattern) = @_;

	$browser->type($role, 'PostgreSQL role');
	$browser->type($password, 'Password');
	$browser->press('Enter');
	return $browser->text($pattern);
}

# Logging in.
visit('inbox', qr/Log in to/);
like(log_in('masked', 'wrong', qr/did not work/), qr/login failed/, 'a wrong password is refused');
is_readable('login');
$browser->visit("$server->{url}/#token=$server->{token}", qr/postgres in postgres.*All waiting/s);
unlike($browser->ask('location.toString'), qr/token/, 'the token leaves the URL');
after('Log out', qr/Log in to/);

# A masked reader.
my $text = log_in('masked', 'secret', qr/All waiting/);
like($text, qr/Capture is on\s+History not verified: needs the right .read./, 'a masked role is not told that all is well');
like($text, qr/field removed\s+total.*Deciding needs the right .review./s, 'it sees a request, and why it cannot decide');
is_deeply($browser->ask('textsOf', '.decision'), [], 'and gets no form');
is_readable('masked inbox');
$text = after('redacted://', qr/Timeline/) . after('Compare with', qr/Dialect/);
like($text, qr/field renamed.*Side by side.*renamed\s+redacted_/s, 'a classified subject has its pages');
unlike($text, qr/did not work|<i>t2/, 'under its pseudonym');
$text = visit('subject?subject=public.customers', qr/Timeline/) . visit('compare?subject=public.customers&from=1&to=2', qr/Side by side/);
like($text, qr/redacted_\w+.*SQL.*Your role lacks a right/s, 'it gets pseudonyms, and no SQL');
unlike($text, qr/email/, 'and never the classified name');
unlike(visit(@$_), qr/did not work|lacks a right/, "$_->[0] works for it")
  for [ 'search?text=total', qr/Fields/ ], [ sinks => qr/Schema: / ], [ hub => qr/Databases/ ], [ 'inbox', qr/All waiting/ ];
after('Log out', qr/Log in to/);

# The inbox.
$text = log_in('<b>rita', 'secret', qr/All waiting/);
like($text, qr/Capture is on\s+History verified/, 'a sound database is shown as such');
is_deeply(
	[ @{ $browser->ask('textsOf', 'article h2') }[ 0, 1, -1 ] ],
	[ 'Refused change public.orders waiting', 'Open drift public.orders', 'Proposed migration public."<i>t1"' ],
	'what destroys data comes first');
like($text, qr/field removed\s+total\s+was decimal\(8,2\).*hazard\s+table rewrite.*Reaches 4 consumers: board_report/s,
	'a request has its changes, hazards and consumers');
like($text, qr/changed\s+n integer\s+n text.*ALTER COLUMN n TYPE text/s, 'a sink\'s proposal has both schemas, and its SQL');
like(after('Why it was refused', qr/by its rule/), qr/<u>keep-data/, 'a refusal names its rule');
is_readable('inbox');

# Search, a subject, and comparisons.
after('Search', qr/Subjects/);
$browser->type('IMG SRC', 'Part of');
$browser->press('Enter');
like($browser->text(qr/Fields/), qr/"<img src=y>"\s+public."<i>t1"/, 'a field is found in any letter case');
is_readable('search');
like(after('public."<i>t1"', qr/Timeline/), qr/default changed\s+"<img src=x>"\s+from '<hr>'::text to none/, 'a dropped default reads as one');
like(after('Impact of version 2', qr/unaffected consumer/), qr/reach no known consumer/, 'an earlier version has its impact');
like(after('Compare with version 2', qr/Dialect/), qr/renamed\s+<img src=x> text\s+<img src=y> text.*RENAME COLUMN/s,
	'a renamed field is one row, and a RENAME');
like(after('Swap the sides', qr/COLUMN "<img src=y>"/), qr/COLUMN "<img src=y>" TO "<img src=x>"/, 'also the other way');

like(visit('subject?subject=public.orders', qr/Timeline/), qr/waiting.*Approve.*Marked as accepted by ana.*Nothing reads/s,
	'a subject has what waits, and who decided');
after('Impact of version 4', qr/changes reach 4/);
is_deeply($browser->ask('textsOf', '.branches .branches strong'), [qw(board_report demand_forecast)], 'a graph has far consumers');
unlike(join(' ', @{ $browser->ask('textsOf', '.graph') }), qr/fulfilment/, 'and no unaffected one');
is_readable('subject');
like(visit('compare?subject=public.orders&from=1&to=4', qr/Dialect/), qr/This SQL destroys data.*numeric\(8,2\)/s, 'SQL that loses data says so');
is_readable('compare');
$browser->tab_to('Dialect');
$browser->press('ArrowDown');
like($browser->text(qr/DECIMAL/), qr/DECIMAL\(8,\s?2\)/, 'the SQL can be another dialect\'s');
visit('compare?subject=public.orders&from=2&to=4', qr/from coupon.*Dialect/s);
$browser->tab_to('To');
$browser->press('ArrowDown');
like(after('Compare', qr/\A(?!.*narrowed).*Dialect/s), qr/RENAME COLUMN coupon/, 'another version can be chosen');
visit('compare?subject=public."<i>v"', qr/n > 2/);
like("@{ $browser->ask('textsOf', '.changes del, .changes ins') }", qr/^- +WHERE .*> 1\) \+ +WHERE .*> 2\)$/, 'a query is a diff of lines');
is_readable('query');

my $then = sql(q{SELECT to_char(observed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')
	FROM etlantic.history WHERE subject = 'public."<i>t2"' AND version = 2});
like(visit("compare?from=$then", qr/whole database.*Dialect/s), qr/type changed.*in public."<i>t3".*ALTER COLUMN n TYPE text/s,
	'the database is compared with an earlier time');
is_readable('times');
like(after('public."<i>t3"', qr/Side by side/), qr/n integer.*n text/s, 'and so is one subject');

# Sinks, and the hub.
like(after('Sinks', qr/Schema: /), qr/"<i>s1".*paused.*1 version behind/s, 'a sink has its lag');
is_readable('sinks');
like(after('Hub', qr/Databases/), qr/north.*south.*field removed\s+"<hr>"/s, 'the hub has its databases, and their drift');
is_readable('hub');
like(after('north', qr/differ from it/), qr/south.*public."<i>t".*different/s, 'and where they differ');

# Decisions.
after('Inbox', qr/All waiting/);
$browser->type('<u>fine', 'Note', 'Refused change');
$browser->press('Enter');
is(sql(q{SELECT count(*) FROM etlantic.requests WHERE status = 'waiting'}), 1, 'Enter in a note decides nothing');
after([ 'Approve', 'Refused change' ], qr/Approved\. /);
is(sql(q{SELECT actor, note FROM etlantic.approvals WHERE status = 'unused'}), '<b>rita|<u>fine', 'a request is approved');

sql('ALTER TABLE orders RENAME currency TO money');
$browser->type('<u>known', 'Note', 'Open drift public.orders');
$browser->tab_to('Mark as', 'Open drift public.orders');
$browser->press('ArrowDown');
after([ 'Save decision', 'Open drift public.orders' ], qr/Marked 1 version/);
is(sql(q{SELECT version, state, note FROM etlantic.reviews WHERE actor = '<b>rita'}), '4|accepted|<u>known', 'drift is settled');
is(sql(q{SELECT DISTINCT version FROM etlantic.drift WHERE subject = 'public.orders'}), 5, 'but not a version that the reviewer never saw');
is_readable('decided');

after([ 'Apply', '<i>s1' ], qr/is applied/);
after([ 'Keep the old shape', '<i>s2' ], qr/is rejected/);
like(after([ 'Keep the old shape', '<i>s3' ], qr/did not work/), qr/SQLSTATE/, 'a decision that fails says why');
after([ 'Rebuild', '<i>s3' ], qr/rebuild has begun/);
is(sql('SELECT string_agg(status, \' \' ORDER BY sink) FROM etlantic.sinks'), 'live live resyncing', 'sinks are decided');
is_readable('sinks decided');

$browser->type('<u>no', 'Note', 'Proposed adapter');
after([ 'Reject', 'Proposed adapter' ], qr/is rejected.*is rejected/s);
after([ 'Accept', 'Proposed migration' ], qr/is accepted/);
is(sql('SELECT status, note FROM etlantic.proposals ORDER BY id'), "accepted|\nrejected|<u>no", 'proposals are decided');

like(after('Approved, not yet run', qr/Revoke/), qr/Approved by <b>rita.*<u>fine/, 'an unused approval is listed');
after('Revoke', qr/Revoked/);
is(sql(q{SELECT status FROM etlantic.approvals WHERE note = '<u>fine'}), 'revoked', 'and can be revoked');
after('Sinks', qr/Swap/);
after('Swap', qr/The sink is/);
is(sql(q{SELECT count(*) FROM etlantic.sinks WHERE status = 'live'}), 3, 'a rebuilt sink is swapped in');

# A large database, in which what is open lies behind much else.
sql(<<'SQL');
SELECT etl_policy_set('shop', '{"default": "record", "rules": [{"impact": "breaking", "action": "notify"}]}');
CREATE SCHEMA many;
DO $$ BEGIN
    FOR n IN 1..5000 LOOP
        EXECUTE format('CREATE TABLE many.%I (a int, b int)', '<i>' || n);
        IF n % 250 = 0 THEN COMMIT; END IF;
    END LOOP;
    FOR n IN 1..520 LOOP
        EXECUTE format('ALTER TABLE many.%I RENAME b TO c', '<i>' || n);
        IF n % 130 = 0 THEN COMMIT; END IF;
    END LOOP;
    ALTER TABLE many."<i>999" ALTER a TYPE smallint;
    COMMIT;
    FOR n IN 1..60 LOOP
        EXECUTE format('ALTER TABLE many."<i>999" ADD x%s int, ADD y%1$s int, ADD z%1$s int', n);
        COMMIT;
    END LOOP;
END $$;
SQL
my $open = sql('SELECT count(DISTINCT subject) FROM etlantic.drift');
like(visit('inbox?show=drift', qr/All waiting/), qr/Drift $open\b/, 'all open drift is counted');
is($browser->ask('textsOf', 'article h2')->[0], 'Open drift many."<i>999"', 'and the worst comes first');
is_readable('large inbox');
after('Show more', qr/430 left/);
like($browser->ask('textsOf', 'main p:last-child > a')->[-1], qr/^@{[ $open - 500 ]} more subjects/, 'the rest is a link away');
visit('inbox?show=drift&offset=500', qr/Show more \(@{[ $open - 520 ]} left/);
like(visit('subject?subject=many."<i>999"', qr/Timeline/), qr/type narrowed.*Timeline/s, 'an open version is not hidden by 60 later ones');
$browser->ask('(() => document.querySelector(".timeline + div button").focus())');
like(after('Show more', qr/Version 1 /), qr/subject added/, 'and the first can be reached');
like(visit('compare?subject=many."<i>999"&from=61&to=62', qr/Dialect/), qr/added.*z60 integer.*the same on both sides/s,
	'in a wide table, what differs comes first');
like(visit('search?text=<i>5000', qr/Fields/), qr/many."<i>5000"/, 'the last of 5,000 subjects is found');

# What is not sound never looks so.
sql(q{SET session_replication_role = replica;
	UPDATE etlantic.version_log SET application = 'forged' WHERE subject = 'public.customers' AND version = 2});
after('Health', qr/Verify now/);
like(after('Verify now', qr/does not verify/), qr/bad signature.*public.customers\@2/s, 'a forged row is found');
sql(sql(q{SELECT format('ALTER EVENT TRIGGER %I DISABLE', min(evtname)) FROM pg_event_trigger}));
$text = after('Sinks', qr/Capture is off.*Schema: /s);
like($text, qr/Changes may be missing.*may be forged/s, 'every page warns of both');
unlike($text, qr/Capture is on|History verified/, 'and claims nothing else');
after('Health', qr/Verify now/);
is_readable('health');

$server->stop;
like(after('Inbox', qr/Capture is unknown.*could not be loaded/s), qr/cannot be reached/, 'a lost server is no empty inbox');
is_deeply($browser->errors, [], 'no script failed, and the content security policy refused nothing');
done_testing();
