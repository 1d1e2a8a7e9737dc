# Driving a headless Chromium by keyboard, through the DevTools protocol on a pipe.
package Browser;

use strict;
use warnings;

use Carp qw(croak);
use IPC::Run ();
use JSON::PP qw(decode_json encode_json);
use MIME::Base64 qw(decode_base64);
use PostgreSQL::Test::Utils ();
use Time::HiRes qw(sleep);

my %KEY_CODES = (Tab => 9, Enter => 13, ArrowDown => 40);
my $PATIENCE_SECONDS = 120;

# The tests that need a browser run only beside the system's server.
sub is_wanted
{
	return scalar(`pg_config --bindir` =~ m{/usr/lib/postgresql/});
}

# The start of a command line for a browser that makes no requests of its own.
sub command
{
	return (
		qw(chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync),
		qw(--disable-background-networking --disable-component-update --no-proxy-server),
		'--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
		$> == 0 ? '--no-sandbox' : ());
}

# Starts a browser that runs SCRIPT in each page before the page's own.
sub start
{
	my ($class, $script) = @_;
	my $self = bless { in => '', out => '', log => '', calls => 0, errors => [] }, $class;

	$self->{timer} = IPC::Run::timeout($PATIENCE_SECONDS);
	$self->{process} = IPC::Run::start(
		[ command(), qw(--remote-debugging-pipe --hide-scrollbars), '--user-data-dir=' . PostgreSQL::Test::Utils::tempdir() ],
		'<', \undef, '>&', \$self->{log}, '3<', \$self->{in}, '4>', \$self->{out}, $self->{timer});

	my $target = $self->call('Target.createTarget', url => 'about:blank')->{targetId};

	$self->{session} = $self->call('Target.attachToTarget', targetId => $target, flatten => \1)->{sessionId};
	$self->call("$_.enable") for qw(Page Runtime Log);
	$self->call('Emulation.setFocusEmulationEnabled', enabled => \1);
	$self->call('Page.addScriptToEvaluateOnNewDocument', source => $script);
	return $self;
}

# Gives the result of a method, or nothing if the page went away meanwhile.
sub call
{
	my ($self, $method, %params) = @_;
	my $id = ++$self->{calls};
	my $message = {};

	$self->{timer}->start;
	$self->{in} .= encode_json(
		{ id => $id, method => $method, params => \%params, $self->{session} ? (sessionId => $self->{session}) : () }) . "\0";
	while (($message->{id} // 0) != $id)
	{
		$self->{process}->pump while index($self->{out}, "\0") < 0;
		(my $text, $self->{out}) = split /\0/, $self->{out}, 2;
		$message = decode_json($text);
		push @{ $self->{errors} }, $text if $text =~ /^\{"method":"(?:Runtime\.exceptionThrown|Log\..*"source":"security")/;
	}
	return $message->{result};
}

# The exceptions that no script caught, and what the content security policy refused.
sub errors
{
	my ($self) = @_;
	return $self->{errors};
}

# Calls a function of the page, and gives its value.
sub ask
{
	my ($self, $function, @arguments) = @_;
	my $result = $self->call('Runtime.evaluate', returnByValue => \1,
		expression => "$function(..." . JSON::PP->new->encode(\@arguments) . ')');

	return $result && !$result->{exceptionDetails} ? $result->{result}{value} : undef;
}

# Gives the page's text, once it has loaded and matches.
sub text
{
	my ($self, $pattern) = @_;
	my $end = time + $PATIENCE_SECONDS;

	while (time < $end)
	{
		my $text = $self->ask('settledText');

		return $text if $text && $text =~ $pattern;
		sleep 0.03;
	}
	croak "the page never matched $pattern: ", $self->ask('(() => document.body.innerText)'), @{ $self->{errors} };
}

sub visit
{
	my ($self, $url, $pattern) = @_;

	$self->call('Page.navigate', url => $url);
	return $self->text($pattern);
}

sub emulate
{
	my ($self, $width, $scheme) = @_;

	$self->call('Emulation.setDeviceMetricsOverride', width => 0 + $width, height => 900, deviceScaleFactor => 1, mobile => \0);
	$self->call('Emulation.setEmulatedMedia', features => [ { name => 'prefers-color-scheme', value => $scheme } ]);
	return;
}

sub press
{
	my ($self, $key) = @_;

	$self->call('Input.dispatchKeyEvent', type => $_, key => $key, windowsVirtualKeyCode => $KEY_CODES{$key},
		$key eq 'Enter' && $_ eq 'keyDown' ? (text => "\r") : ())
	  for qw(keyDown keyUp);
	return;
}

# Presses Tab until the control that has LABEL has the focus. Its card or row must have each of TEXTS.
sub tab_to
{
	my ($self, $label, @texts) = @_;

	for (1 .. 400)
	{
		return if $self->ask('hasFocus', $label, @texts);
		$self->press('Tab');
	}
	croak "the keyboard does not reach \"$label\" (@texts)";
}

sub choose
{
	my ($self, @control) = @_;

	$self->tab_to(@control);
	return $self->press('Enter');
}

sub type
{
	my ($self, $text, @control) = @_;

	$self->tab_to(@control);
	return $self->call('Input.insertText', text => $text);
}

sub save_picture
{
	my ($self, $path) = @_;
	my $size = $self->call('Page.getLayoutMetrics')->{cssContentSize};
	my $picture = $self->call('Page.captureScreenshot', captureBeyondViewport => \1, clip => { %$size, scale => 1 });

	open my $file, '>:raw', $path or croak "$path: $!";
	print {$file} decode_base64($picture->{data});
	close $file or croak "$path: $!";
	return;
}

sub DESTROY
{
	my ($self) = @_;
	local ($?, $@, $!) = ($?, $@, $!);

	$self->{process}->kill_kill(grace => 5) if $self->{process};
	return;
}

1;
