# Protobuf is read, and judged by its wire rules.  Where buf is installed, it gives a second opinion.
use strict;
use warnings;

use EtlanticCommand qw(watched_node etlantic etlantic_json sql sql_rows write_file);
use EtlanticTest qw(cached_program);
use File::Basename qw(dirname);
use File::Path qw(make_path);
use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

watched_node('');
my $root = dirname(write_file('empty', ''));
make_path(map { "$root/$_" } qw(old new shop/v1));

# Each case has a syntax, two bodies of a message, the impact, and whether old data is read.
my @cases = map { [ split /\s*\|\s*/ ] } split /\n/, <<'CASES';
3 | int32 a = 1; | int32 a = 1; string b = 2; repeated M c = 3; | compatible | t
3 | int32 a = 1; | int32 b = 1; | conditionally_compatible | t
3 | int32 a = 1; | int32 a = 2; | breaking | f
3 | int32 a = 1; int32 b = 2; | int32 a = 2; int32 b = 1; | breaking | f
3 | int32 a = 1; int32 b = 2; | int32 b = 2; int32 a = 1; | informational | t
3 | int32 a = 1; int32 b = 2; | int32 a = 1; reserved 2; | breaking | t
3 | int32 a = 1; reserved 2 to 4; | int32 a = 1; int32 b = 3; | breaking | f
3 | reserved 2 to 4; | reserved 2, 3; | conditionally_compatible | t
3 | reserved 2 to 4; | reserved 4 to max, 2, 3; | informational | t
3 | reserved "a"; | reserved "b"; | conditionally_compatible | t
3 | int32 a = 1; | int64 a = 1; | compatible | t
3 | uint32 a = 1; | int64 a = 1; | compatible | t
3 | bool a = 1; | uint32 a = 1; | compatible | t
3 | sint32 a = 1; | sint64 a = 1; | compatible | t
3 | string a = 1; | bytes a = 1; | compatible | t
3 | bytes a = 1; | string a = 1; | breaking | f
3 | int64 a = 1; | int32 a = 1; | breaking | f
3 | int32 a = 1; | sint32 a = 1; | breaking | f
3 | fixed32 a = 1; | fixed64 a = 1; | breaking | f
3 | float a = 1; | double a = 1; | breaking | f
3 | int32 a = 1; | string b = 1; | breaking | f
3 | int32 a = 1; | optional int32 a = 1; | compatible | t
3 | optional string a = 1; | string a = 1; | compatible | t
3 | int32 a = 1; | repeated int32 a = 1; | breaking | f
3 | repeated int32 a = 1; | repeated int32 a = 1 [packed = false]; | none | t
3 | repeated int32 a = 1; | repeated int64 a = 1; | compatible | t
3 | map<int32, int32> a = 1; | map<int64, int64> a = 1; | compatible | t
3 | map<string, int32> a = 1; | map<string, sint32> a = 1; | breaking | f
3 | int32 a = 1; | oneof o { int32 a = 1; string b = 2; } | conditionally_compatible | t
3 | int32 z = 9; int32 a = 1; oneof o { int32 b = 2; } | int32 z = 9; oneof o { int32 a = 1; int32 b = 2; } | breaking | f
3 | oneof o { int32 a = 1; } | oneof o { int32 a = 1; int32 b = 2; } | compatible | t
3 | oneof o { int32 a = 1; int32 b = 2; } | int32 a = 1; int32 b = 2; | conditionally_compatible | t
3 | enum E { A = 0; } E e = 1; | enum E { A = 0; B = 1; } E e = 1; | conditionally_compatible | t
3 | enum E { A = 0; B = 1; } E e = 1; | enum E { A = 0; C = 1; } E e = 1; | conditionally_compatible | t
3 | enum E { A = 0; B = 1; } E e = 1; | enum E { A = 0; } E e = 1; | breaking | f
3 | enum E { A = 0; B = 1; } E e = 1; | enum E { A = 0; reserved 1; } E e = 1; | conditionally_compatible | t
3 | enum E { A = 0; reserved 1; } E e = 1; | enum E { A = 0; B = 1; } E e = 1; | breaking | f
3 | enum E { A = 0; B = 1; C = 2; } E e = 1; | enum E { A = 0; B = 2; C = 1; } E e = 1; | breaking | f
3 | enum E { A = 0; } E e = 1; | int32 e = 1; | conditionally_compatible | t
3 | message A { int32 x = 1; } A a = 1; | message B { int32 x = 1; } B a = 1; | conditionally_compatible | t
3 | message A { int32 x = 1; } A a = 1; | message B { string x = 1; } B a = 1; | breaking | f
3 | M next = 1; int32 a = 2; | M next = 1; int64 a = 2; | compatible | t
3 | M next = 1; int32 a = 2; | message N { string a = 2; } N next = 1; int32 a = 2; | breaking | f
3 | google.protobuf.Timestamp a = 1; | google.protobuf.Duration a = 1; | breaking | f
3 | google.protobuf.Int32Value a = 1; | optional int32 a = 1; | breaking | f
3 | google.protobuf.Int32Value a = 1; | google.protobuf.Int64Value a = 1; | conditionally_compatible | t
2 | optional int32 a = 1; | required int32 a = 1; | conditionally_compatible | f
2 | required int32 a = 1; | optional int32 a = 1; | conditionally_compatible | t
2 | optional int32 a = 1; | optional int32 a = 1; required int32 b = 2; | conditionally_compatible | f
2 | optional int32 a = 1 [default = 5]; | optional int32 a = 1 [default = 6]; | breaking | f
2 | optional int32 a = 1; | optional int32 a = 1 [default = 0]; | informational | t
2 | enum E { A = 1; B = 2; } optional E e = 1; | enum E { B = 2; A = 1; } optional E e = 1; | breaking | f
2 | enum E { A = 1; B = 2; } optional E e = 1; | enum E { A = 1; reserved 2; } optional E e = 1; | breaking | f
2 | optional group G = 1 { optional int32 a = 1; } | message G { optional int32 a = 1; } optional G g = 1; | breaking | f
2 | extensions 9; extend M { optional int32 x = 9; } | extensions 9; extend M { optional string x = 9; } | breaking | f
CASES
my $written_cases = @cases;

# Random pairs differ in one field.
my @types = qw(int32 int64 uint32 uint64 sint32 sint64 fixed32 sfixed32 fixed64 bool float double string bytes E N M);
sub pick { my (@choices) = @_; return $choices[ rand @choices ] }
srand 18;
for (1 .. 200)
{
	my $syntax = pick(2, 3);
	my @labels = ('optional', 'repeated', 'oneof', $syntax == 2 ? 'required' : '');
	my @old = (pick(@labels), pick(@types), 'a', 1);
	my @new = map { rand() < 0.65 ? $old[$_] : (pick(@labels), pick(@types), 'b', 2)[$_] } 0 .. 3;

	push @cases, [ $syntax, map { 'enum E { Z = 0; } message N {} ' . field(@$_) } \@old, \@new ];
}

sub field
{
	my ($label, $type, $name, $number) = @_;

	return $label eq 'oneof' ? "oneof o { $type $name = $number; }" : "$label $type $name = $number;";
}

sub bytea { my ($bytes) = @_; return "'\\x" . unpack('H*', $bytes) . "'::bytea" }

sub compile_cases
{
	my ($side, $column) = @_;

	for my $n (0 .. $#cases)
	{
		my $body = $cases[$n][$column];
		my $imports = join '', map { qq(import "google/protobuf/$_.proto";) }
		  $body =~ /google/ ? qw(timestamp duration wrappers) : ();

		write_file("$side/c$n.proto", qq(syntax = "proto$cases[$n][0]"; package c$n; $imports message M { $body }));
	}
	IPC::Run::run([ 'protoc', "-I$root/$side", "-o$root/$side.pb", map { "c$_.proto" } 0 .. $#cases ],
		'2>', \my $errors) or die 'protoc failed';
	return bytea(slurp_file("$root/$side.pb"));
}

sql(    'CREATE TABLE pairs AS SELECT n, '
	  . "etl_schema_parse(old, 'protobuf', format('c%s.M', n)) AS old, "
	  . "etl_schema_parse(new, 'protobuf', format('c%s.M', n)) AS new "
	  . "FROM generate_series(0, $#cases) n, (SELECT @{[ compile_cases('old', 1) ]} AS old, "
	  . "@{[ compile_cases('new', 2) ]} AS new) s;"
	  . "SELECT etl_schema_record('case://' || n, old) FROM pairs");
my $verdicts = sql_rows(
	q{SELECT coalesce(etl_overall_impact(etl_schema_diff(old, new))::text, 'none') AS impact,
		left(etl_schema_compatible('case://' || n, new)::text, 1) AS backward,
		etl_schema_compatible('case://' || n, new, 'forward') AS forward
	FROM pairs ORDER BY n});
sub title { my ($n) = @_; return "$cases[$n][1] to $cases[$n][2]" }
sub passes { my ($n) = @_; return $verdicts->[$n]{impact} =~ /^(none|informational|compatible)$/ }

is("@{ $verdicts->[$_] }{qw(impact backward)}", "@{ $cases[$_] }[3, 4]", title($_)) for 0 .. $written_cases - 1;
is_deeply([ map { title($_) } grep { passes($_) && $verdicts->[$_]{backward} eq 'f' } 0 .. $#cases ],
	[], 'the diff passes nothing that a registry would refuse');
ok($verdicts->[5]{forward}, 'an old reader does without a field whose number is now reserved');

SKIP:
{
	my $buf = cached_program('buf/bin/buf');
	my ($out, %refused);

	skip 'buf is absent; see test/scripts/install-engines', 3 unless $buf;
	local $ENV{BUF_CACHE_DIR} = "$root/cache";
	IPC::Run::run(
		[ $buf, qw(breaking --error-format=json), "$root/new", '--against', "$root/old",
			'--config', '{"version": "v2", "breaking": {"use": ["WIRE"]}}' ], '>', \$out);
	$refused{ decode_json($_)->{path} =~ s/.*c(\d+)\.proto/$1/r } = 1 for split /\n/, $out;
	cmp_ok(scalar keys %refused, '>', 50, 'buf refuses many pairs');
	is_deeply([ map { title($_) } grep { passes($_) } keys %refused ], [], 'and none of them passes here');

	# buf lets integers be cut or change their sign.
	my $integer = qr/\b(bool|u?int(32|64)|sint64|s?fixed(32|64))\b/;
	is_deeply(
		[ map { title($_) }
			grep { !$refused{$_} && $verdicts->[$_]{impact} eq 'breaking' && title($_) !~ /$integer.* to .*\b(bool|[us]?int\d+|s?fixed\d+)\b/ }
			  $written_cases .. $#cases ],
		[], 'and what it allows is not breaking here');
}

# Encodes a message from pairs of a number and an integer, a string or a list of such pairs.
sub varint { my ($n) = @_; return $n < 128 ? chr $n : chr($n % 128 + 128) . varint($n >> 7) }

sub encode
{
	my ($number, $value, @rest) = @_;

	return '' unless defined $number;
	return varint($number << 3) . varint($value) . encode(@rest) if !ref $value && $value =~ /\A\d+\z/;
	$value = encode(@$value) if ref $value;
	return varint($number << 3 | 2) . varint(length $value) . $value . encode(@rest);
}

sub outcome
{
	my ($document) = @_;

	return sql('SELECT outcome(' . bytea($document) . ')');
}

sql(<<'SQL');
CREATE FUNCTION outcome(document bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	RETURN string_agg(concat_ws(' ', path, physical_type, nullable), ', ')
		FROM etl_schema_fields(etl_schema_parse(document, 'protobuf', '0'));
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END $$
SQL

# Debian's protoc knows no editions.  The file asks for implicit presence, and fields for other features.
my @fields = (
	[ 1, 'a', 3, 1, 5, 5 ],
	[ 1, 'b', 3, 2, 5, 5, 8, [ 21, [ 1, 1 ] ] ],
	[ 1, 'c', 3, 3, 5, 11, 6, 'M', 8, [ 21, [ 5, 2, 1, 3 ] ] ]);
my $edition = encode(1, [ 4, [ 1, 'M', map { (2, $_) } @fields ], 8, [ 50, [ 1, 2 ] ], 12, 'editions', 14, 1000 ]);
is(outcome($edition), 'a int32 f, b int32 t, c group M f', 'the features of an edition are inherited and overridden');
like(outcome(substr $edition, 0, -3), qr/^22023 .* at byte \d+/, 'a truncated set is refused');
like(outcome('syntax = "proto3";'), qr/^22023 .* no descriptor set/, 'so is the text of a .proto file');
like(outcome(encode(1, [ 4, [ 1, 'M', 2, $fields[0], 2, $fields[0] ] ])), qr/^22023 .* twice/, 'and a repeated field');
like(outcome(encode(1, [ 4, [ 1, 'N', 2, $fields[2] ] ])), qr/^22023 .* lacks the type "M"/, 'and a missing import');

my $nested = encode(1, 'M');
$nested = encode(1, 'M', 3, $nested) for 1 .. 300;
like(outcome(encode(1, [ 4, $nested ])), qr/^54000 .* nested/, 'deep definitions are refused');
my @doubling = map { (4, [ 1, "M$_", 2, [ 1, 'a', 3, 1, 6, 'M' . ($_ + 1) ], 2, [ 1, 'b', 3, 2, 6, 'M' . ($_ + 1) ] ]) } 0 .. 59;
like(outcome(encode(1, [ @doubling, 4, [ 1, 'M60' ] ])), qr/^54000 /, 'so are messages that expand without bound');
my $wide = join '', encode(1, 'M'), map { encode(2, [ 1, "f$_", 3, $_, 5, 5 ]) } 1 .. 50_000;
is(outcome(encode(1, [ 4, $wide ])) =~ tr/,//, 49_999, '50,000 fields are read');

write_file('shop/v1/money.proto', 'syntax = "proto3"; package shop; message Money { int64 cents = 1; }');
my $text = qq(\xef\xbb\xbfsyntax = "proto3";\r\npackage shop;\r\nimport "shop/v1/money.proto";\r\n)
  . 'import "google/protobuf/timestamp.proto"; message Line { Money price = 1; } '
  . 'message Order { repeated Line lines = 1; google.protobuf.Timestamp at = 2; }';
my $order = write_file('shop/v1/order.proto', $text);
my $two = write_file('shop/v1/two.proto', "$text message Refund {}");
sub names { my ($operand) = @_; return join ' ', map { $_->{name} } @{ etlantic_json('inspect', $operand)->{fields} } }

is(names($order), 'lines at', 'the command compiles a file with its imports, and takes the message that none uses');
like((etlantic('inspect', $two))[2], qr/shop.Order, shop.Refund/, 'between two such, it asks');
is(names("$two#Line"), 'price', 'a message is picked by name');
is(names("$two#*"), 'Line Order Refund', 'or all are');
like((etlantic('diff', $order, write_file('shop/v1/new.proto', $text =~ s/ at = / placed = /r)))[1],
	qr/field.renamed/, 'a rename is told by its number');
like((etlantic('inspect', write_file('bad.proto', 'message {')))[2], qr/bad.proto:1.*could not compile/s,
	'an error of protoc is passed on');
{
	my ($folder) = grep { -x "$_/etlantic" } split /:/, $ENV{PATH};
	local $ENV{PATH} = $folder;

	like((etlantic('inspect', $order))[2], qr/could not run protoc/, 'and a missing protoc is named');
}

done_testing();
