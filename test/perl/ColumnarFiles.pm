# Arrow and Parquet metadata in the forms that today's libraries no longer write, or never would.
package ColumnarFiles;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(parquet_file parquet_footer parquet_node arrow_stream);

my %NUMBERS = (
	required => 0, optional => 1, repeated => 2,
	int32 => 1, int64 => 2, int96 => 3, binary => 6, fixed => 7,
	UTF8 => 0, MAP => 1, MAP_KEY_VALUE => 2, LIST => 3, ENUM => 4, DECIMAL => 5, DATE => 6,
	TIMESTAMP_MILLIS => 9, UINT_16 => 12, BSON => 20, INTERVAL => 21);
my %FIELD_IDS = (
	type => 1, length => 2, repetition => 3, children => 5, converted => 6, scale => 7,
	precision => 8, id => 9);

sub varint
{
	my ($number) = @_;

	return $number < 128 ? chr $number : chr($number & 127 | 128) . varint($number >> 7);
}

# parquet_node('optional binary name UTF8', id => 3).  "logical" is the bytes of a LogicalType's
# member.  Each field has the long form of header, which libraries seldom write.
sub parquet_node
{
	my ($declaration, %more) = @_;
	my ($repetition, $type, $name, $converted) = split ' ', $declaration;
	my %values = (
		repetition => $NUMBERS{$repetition}, type => $NUMBERS{$type},
		converted => $NUMBERS{ $converted // '' }, %more);

	return join '',
	  (map { "\x05" . varint(2 * $FIELD_IDS{$_}) . varint(2 * $values{$_}) }
		grep { defined $values{$_} } sort keys %FIELD_IDS),
	  "\x08\x08", varint(length $name), $name,
	  (defined $more{logical} ? "\x0c\x14$more{logical}\0" : ''), "\0";
}

sub parquet_footer
{
	my ($thrift) = @_;

	return $thrift . pack('V', length $thrift) . 'PAR1';
}

# The number of top-level fields, then every node depth first.
sub parquet_file
{
	my ($top, @nodes) = @_;

	return parquet_footer(
		join '', "\x29\xfc", varint(1 + @nodes),
		parquet_node('required group root', children => $top), @nodes, "\0");
}

# A stream of structs nested "depth" deep, around a field of the type numbered "kind".  Each level
# lists one and the same field "fan" times; the top lists it "width" times.
sub arrow_stream
{
	my %given = @_;
	my %shape = (depth => 0, fan => 1, width => 1, kind => 5, name => 'f', version => 4, %given);
	my $struct = 13;
	my $name = pack 'V/a* x x!4', $shape{name};
	my $vector = sub { pack 'V*', $_[0], map { 4 * $_ } reverse 1 .. $_[0] };

	# The root's offset; the vtables of Message, Schema, Field and a type; a Message; a Schema.
	my $bytes = pack 'V (v*)', 48, 10, 12, 4, 6, 8, 0, 8, 8, 0, 4, 16, 20, 4, 17, 16, 8, 0, 12, 4, 4, 0, 0;
	$bytes .= pack 'V v C x V V V', 48 - 4, $shape{version}, 1, 4, 60 - 16, 4;
	$bytes .= $vector->($shape{width});
	for my $level (reverse 0 .. $shape{depth})
	{
		my $at = length $bytes;

		# A Field, its type, its name and its children.
		$bytes .= pack 'V4 C2 x2 V', $at - 24, 20, 12, 12 + length $name,
		  $level ? $struct : $shape{kind}, 1, $at + 20 - 40;
		$bytes .= $name . $vector->($level ? $shape{fan} : 0);
	}
	return pack 'V V/a*', 0xFFFFFFFF, $bytes;
}

1;
