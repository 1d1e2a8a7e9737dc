# Random stacks of views: whenever a base column's values change a view, lineage says so.
use strict;
use warnings;

use EtlanticTest qw(start_node);
use Test::More;

my $SEED = $ENV{ETLANTIC_SEED} // 5;
my $STACKS = 60;
my $VIEWS = 8;
my @COLUMNS = qw(a b c d e f);

sub pick
{
	my @choices = @_;
	return $choices[ int rand @choices ];
}

sub column
{
	my @aliases = @_;
	return pick(@aliases) . q{.} . pick(@COLUMNS);
}

sub condition
{
	my @aliases = @_;
	return column(@aliases) . pick(' < ', ' >= ', ' <> ') . pick(2, 3, column(@aliases));
}

# Every relation has the same six integer columns, and every result is the same on every run.
sub expression
{
	my ($relations, @in) = @_;
	my $other = pick(@$relations);
	my $make = pick(
		(sub { column(@in) }) x 8,
		(sub { '1' }) x 2,
		sub { '(' . column(@in) . ' + ' . column(@in) . ') % 5' },
		sub { 'CASE WHEN ' . condition(@in) . ' THEN ' . column(@in) . ' END' },
		sub { '(SELECT min(' . column('q') . ") FROM $other q WHERE " . condition('q', @in) . ')' },
		sub { 'abs(hashtext(' . pick(@in) . '::text) % 5)' },
		sub { "(EXISTS (SELECT q.a FROM $other q WHERE " . column('q') . ' > ' . column(@in) . '))::int' },
		sub { 'max(' . column(@in) . ') OVER (PARTITION BY ' . column(@in) . ' ORDER BY ' . column(@in) . ')' });

	return $make->();
}

sub targets
{
	my ($make) = @_;
	return join ', ', map { $make->() . " AS $_" } @COLUMNS;
}

sub query
{
	my ($relations, $depth) = @_;
	my $from = sub { $depth > 0 && rand() < 0.3 ? '(' . query($relations, $depth - 1) . ')' : pick(@$relations) };
	my $select = sub { my @in = @_; 'SELECT ' . targets(sub { expression($relations, @in) }) };
	my $plain = sub { $select->('x') . ' FROM ' . $from->() . ' x' };
	my $key = column('x');
	my $make = pick(
		($plain) x 4,
		sub { $plain->() . ' WHERE ' . condition('x') },
		sub { $plain->() . " WHERE $key IN (SELECT " . column('q') . ' FROM ' . $from->() . ' q)' },
		sub {
			my $distinct = '(SELECT ' . targets(sub { 'min(' . column('z') . ')' }) . ' FROM ' . $from->() . ' z)';
			$select->('x', 'y') . ' FROM ' . $from->() . ' x ' . pick(qw(INNER LEFT FULL))
			  . " JOIN $distinct y " . pick("ON $key = " . column('y'), 'USING (' . pick(@COLUMNS) . ')');
		},
		sub { $select->('x', 'y') . ' FROM ' . $from->() . ' x, LATERAL (SELECT ' . targets(sub { column('x') }) . ') y' },
		sub {
			'SELECT ' . targets(sub { pick($key, 'count(*)::int', 'max(' . column('x') . ')') }) . ' FROM ' . $from->()
			  . ' x GROUP BY ' . pick($key, "ROLLUP ($key)") . pick(q{}, ' HAVING min(' . column('x') . ') < 3');
		},
		sub { 'SELECT DISTINCT * FROM (' . $plain->() . ') x' },
		sub { 'SELECT * FROM (' . $plain->() . ") x ORDER BY $key, x LIMIT 4" },
		sub { '(' . $plain->() . ') ' . pick('UNION ALL', 'UNION ALL', qw(UNION EXCEPT INTERSECT)) . ' (' . $plain->() . ')' },
		sub { 'WITH w AS (' . $plain->() . ') ' . $select->('x') . ' FROM w x' },
		sub {
			'WITH RECURSIVE r AS ((SELECT *, 0 AS n FROM ' . $from->() . ' x) UNION ALL SELECT '
			  . targets(sub { column('r') }) . ', n + 1 FROM r WHERE n < 1) ' . $select->('x') . ' FROM r x';
		});

	return $make->();
}

my $node = start_node('main', 'jit = off');
$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION etlantic CASCADE;

-- What each view holds: its rows (with no path), and the values of each column.
CREATE FUNCTION contents(stack regnamespace) RETURNS TABLE (view text, path text, content text)
LANGUAGE plpgsql AS $$
BEGIN
    FOR view IN SELECT oid::regclass FROM pg_class WHERE relnamespace = stack AND relkind = 'v' LOOP
        RETURN QUERY EXECUTE format(
            'SELECT $1, key, string_agg(value, '','' ORDER BY value) FROM %s v, LATERAL '
            '(SELECT key, coalesce(value, ''-'') FROM jsonb_each_text(to_jsonb(v)) UNION ALL '
            'SELECT '''', v::text) x (key, value) GROUP BY key', view) USING view;
    END LOOP;
END $$;

CREATE TABLE observed (base text, field text, view text, path text);
CREATE TABLE reported (base text, field text, view text, path text);
CREATE PROCEDURE try(stack regnamespace, base text, field text) LANGUAGE plpgsql AS $$
DECLARE
    before jsonb := (SELECT jsonb_agg(c) FROM contents(stack) c);
BEGIN
    EXECUTE format('UPDATE %s SET %2$I = (%2$I * 2 + 1) %% 5', base, field);
    INSERT INTO observed
    SELECT base, field, view, path
    FROM jsonb_to_recordset(before) AS b (view text, path text, content text)
    FULL JOIN contents(stack) a USING (view, path)
    WHERE a.content IS DISTINCT FROM b.content;

    INSERT INTO reported
    SELECT base, field, consumer, consumer_path
    FROM etl_schema_impact(jsonb_build_object('subject', base, 'changes', jsonb_build_array(
        jsonb_build_object('kind', 'field_replaced', 'path', field)))::change_set)
    WHERE verdict = 'affected';
END $$;
SQL

note "seed $SEED";
srand $SEED;
my $script = q{};
for my $stack (map { "s$_" } 1 .. $STACKS)
{
	my @bases = ("$stack.t", "$stack.u");
	my @relations = @bases;

	$script .= "CREATE SCHEMA $stack;\n";
	for my $base (@bases)
	{
		my $rows = join ', ', map { '(' . join(', ', map { int rand 5 } @COLUMNS) . ')' } 1 .. 5;
		$script .= "CREATE TABLE $base (@{[ join ', ', @COLUMNS ]}) AS VALUES $rows;\n";
	}
	for my $view (map { "$stack.v$_" } 1 .. $VIEWS)
	{
		# A few views are read by the rest, which keeps the queries small.
		$script .= "CREATE VIEW $view AS " . query(\@relations, 1) . ";\n";
		push @relations, $view if rand() < 0.35;
	}
	$script .= "CALL try('$stack', '$stack.t', '$_');\n" for @COLUMNS;
}
$node->safe_psql('postgres', $script);

is($node->safe_psql('postgres', 'SELECT base, field, view FROM observed EXCEPT SELECT base, field, view FROM reported'),
	q{}, 'every view that changed is reported');
is($node->safe_psql('postgres', q{SELECT * FROM observed WHERE path <> '' EXCEPT TABLE reported}),
	q{}, 'and so is each of its columns that changed');

my ($changed, $reported) = split /[|]/, $node->safe_psql('postgres',
	q{SELECT (SELECT count(*) FROM observed WHERE path <> ''), (SELECT count(*) FROM reported)});
my $pairs = $STACKS * $VIEWS * @COLUMNS * @COLUMNS;
note "of $pairs pairs of columns, $changed changed and $reported were reported";
cmp_ok($changed, '>', $pairs / 10, 'many columns changed');
cmp_ok($reported, '<', $pairs / 2, 'and most are reported as unaffected');

done_testing();
