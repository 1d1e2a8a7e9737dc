# Running "etlantic serve" in TAP tests, and calling it.
package EtlanticServe;

use strict;
use warnings;

use HTTP::Tiny;
use IPC::Run ();
use JSON::PP qw(decode_json encode_json);
use MIME::Base64 qw(encode_base64);

my @processes;

# Starts a server on a free port of loopback. The arguments are more options.
sub start
{
	my ($class, @options) = @_;
	my $self = bless { out => '', err => '' }, $class;

	$self->{process} = IPC::Run::start([ qw(etlantic serve --listen 0), @options ], \undef, \$self->{out}, \$self->{err});
	push @processes, $self->{process};
	$self->{process}->pump until $self->{out} =~ /\n/;
	@$self{qw(url port token)} = $self->{out} =~ m{^(\w+://[\d.]+:(\d+))/(?:\#token=(\w+))?$};
	$self->{client} = HTTP::Tiny->new(proxy => undef, http_proxy => undef, https_proxy => undef);
	return $self;
}

# Returns whether the server ended with status 0.
sub stop
{
	my ($self) = @_;

	$self->{process}->signal('TERM');
	return $self->{process}->finish;
}

# The header Authorization for "ROLE:PASSWORD", or for a token.
sub authorization
{
	my ($caller) = @_;
	return $caller =~ /:/ ? 'Basic ' . encode_base64($caller, '') : "Bearer $caller";
}

# Sends a request, as POST if it has a body. Gives HTTP::Tiny's response, with its JSON in "json".
sub request
{
	my ($self, $caller, $path, $body, %headers) = @_;
	my $response = $self->{client}->request(
		defined $body ? 'POST' : 'GET',
		"$self->{url}$path",
		{   headers => {
				defined $caller ? (Authorization => authorization($caller)) : (),
				defined $body ? ('Content-Type' => 'application/json') : (), %headers },
			defined $body ? (content => ref $body eq 'HASH' ? encode_json($body) : $body) : () });

	$response->{json} = decode_json($response->{content})
	  if ($response->{headers}{'content-type'} // '') eq 'application/json';
	return $response;
}

# A test that dies leaves no server behind.
END
{
	local $? = $?;
	$_->kill_kill for grep { $_->pumpable } @processes;
}

1;
