# Calls of each routine in the schemas etlantic and etlantic_redacted that anyone may execute. The
# routines come from the catalog, and their arguments from the types and names of the parameters.
package HelperCalls;

use strict;
use warnings;

use Exporter qw(import);
use JSON::PP qw(decode_json);

our @EXPORT_OK = qw(helper_calls run_helper_calls);

# For each type, what a careless caller might pass. NULL is added to each list.
my %BAD = (
	'"char"' => [q{''}],
	bigint => [qw(-1 9223372036854775807)],
	boolean => [],
	bytea => [ q{''}, q{'\x01'}, q{'\x01ffffffffffffffff7f'}, q{sha512('garbage')} ],
	'bytea[]' => [ q{'{}'}, q{'{NULL}'}, q{'{{a},{b}}'}, q{ARRAY[sha512('garbage')]} ],
	change_set => [],
	cstring => [ q{''}, q('{"'), q{'\xzz'} ],
	'etlantic.role' => [q{'no such role'}],
	'etlantic.secret' => [],
	integer => [qw(0 -1 2147483647 -2147483648)],
	jsonb => [ q{'null'}, q{'1'}, q{'{}'}, q{'[]'}, q{'[1, {"subject": []}]'} ],
	numeric => [ -1, q{'NaN'} ],
	oid => [qw(0 4294967295)],
	regclass => [ 0, 4294967295, q{'pg_authid'}, q{'t_pkey'} ],
	schema_observation => [],
	'schema_observation[]' => [ q{'{}'}, q{'{{NULL},{NULL}}'} ],
	text => [ q{''}, q{'"'}, q{'@'}, q{'a.b.c.d@-1'}, q{'%s''; --'}, q{repeat('é', 5000)} ],
	'text[]' => [ q{'{}'}, q{'{NULL}'}, q{'{public.t,NULL}'}, q{'{{a},{b}}'}, q{'[5:5]={"\""}'} ],
	'timestamp with time zone' => [ q{'infinity'}, q{'-infinity'} ]);

# SQL cannot pass the type internal, so only binary input reaches a type's receive function.
my $HELPERS = <<'SQL';
SELECT json_agg(json_build_object(
	'name', format('%s.%I', pronamespace::regnamespace, proname),
	'types', ARRAY(SELECT t::regtype::text FROM unnest(proargtypes) t),
	'names', proargnames) ORDER BY oid::regprocedure::text)
FROM pg_proc
WHERE pronamespace IN ('etlantic'::regnamespace, 'etlantic_redacted'::regnamespace)
	AND has_function_privilege('public', oid, 'EXECUTE') AND 'internal'::regtype <> ALL (proargtypes)
SQL

# Gives "wrote" or "read", the SQLSTATE, and all that the caller learns from the rows or the error.
my $ATTEMPT = <<'SQL';
CREATE FUNCTION pg_temp.attempt(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	code text := '00000'; answer text; detail text; hint text;
BEGIN
	BEGIN
		EXECUTE format('SELECT string_agg(r, '' '' ORDER BY r) FROM (SELECT format(''%%L'', %s)) s (r)', call)
		INTO answer;
	EXCEPTION WHEN OTHERS THEN
		GET STACKED DIAGNOSTICS code = RETURNED_SQLSTATE, answer = MESSAGE_TEXT,
			detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
	END;
	RETURN concat_ws(' ', CASE WHEN pg_current_xact_id_if_assigned() IS NULL THEN 'read' ELSE 'wrote' END,
		code, translate(concat_ws(' ', answer, detail, hint), E'\n', ' '));
END $$;
SQL

# Takes lists, and gives each way to choose one element of every list.
sub combinations
{
	my ($first, @rest) = @_;
	my @combinations;

	return [] unless $first;
	for my $tail (combinations(@rest))
	{
		push @combinations, map { [ $_, @$tail ] } @$first;
	}
	return @combinations;
}

# Gives the calls, as SQL. REALISTIC has a list of expressions for each type, or for "NAME TYPE" where
# a parameter of that name needs its own. Each helper gets every combination of those, and each bad
# value in each place. It dies at a type that has no values, so no helper is passed over.
sub helper_calls
{
	my ($node, %realistic) = @_;
	my @calls;

	for my $helper (@{ decode_json($node->safe_psql('postgres', $HELPERS)) })
	{
		my @types = @{ $helper->{types} };
		my @choices = map { $realistic{ ($helper->{names}[$_] // '') . " $types[$_]" } // $realistic{ $types[$_] } }
		  0 .. $#types;

		die "$helper->{name} needs values of $types[$_]"
		  for grep { !$choices[$_] || !$BAD{ $types[$_] } } 0 .. $#types;

		my @lists = combinations(@choices);
		for my $place (0 .. $#types)
		{
			push @lists,
			  combinations(map { $_ == $place ? [ 'NULL', @{ $BAD{ $types[$_] } } ] : [ $choices[$_][0] ] }
				  0 .. $#types);
		}
		for my $list (@lists)
		{
			my @arguments = map { "($list->[$_])::$types[$_]" } 0 .. $#types;

			push @calls, "$helper->{name}(" . join(', ', @arguments) . ')';
		}
	}
	return @calls;
}

# Makes each call as ROLE, in a transaction of its own. Gives a hash from each call to its outcome,
# and the notices and warnings. It dies, and names the call, if the connection is lost.
sub run_helper_calls
{
	my ($node, $role, @calls) = @_;
	my $array = join ",\n", map { "\$call\$$_\$call\$" } @calls;

	# One statement makes them all, because a server with assertions checks its memory after each.
	my ($status, undef, $messages) = $node->psql(
		'postgres', qq{$ATTEMPT SET SESSION AUTHORIZATION "$role"; SET jit = off;
		DO \$do\$ DECLARE call text; BEGIN
			FOREACH call IN ARRAY ARRAY[$array] LOOP
				RAISE INFO '%', pg_temp.attempt(call);
				ROLLBACK;
			END LOOP;
		END \$do\$});
	my @outcomes = $messages =~ /INFO:  (.*)/g;
	my %outcome;

	$messages =~ s/^.*INFO:  .*\n?//mg;
	die "as $role, $calls[@outcomes] ended the connection: $messages" if $status || @outcomes != @calls;
	@outcome{@calls} = @outcomes;
	return \%outcome, $messages;
}

1;
