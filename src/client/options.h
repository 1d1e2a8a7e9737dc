/* The options and operands of the command line.  They do not change once a command runs. */
#ifndef ETL_CLIENT_OPTIONS_H
#define ETL_CLIENT_OPTIONS_H

#include "client/client.h"

#define DEFAULT_LOCK_TIMEOUT "5s"

typedef enum Format
{
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_MARKDOWN,
	FORMAT_SARIF,
	FORMAT_HTML
} Format;

/* An option that is not given is NULL.  A flag that is set holds the empty string. */
typedef struct Options
{
	const char *dbname, *host, *port, *username, *no_password;
	const char *store, *scratch, *in_place, *single_transaction, *last_with_data, *submit;
	const char *no_owner, *no_privileges, *from, *to, *allow_data_loss;
	const char *format_name, *fail_on_name, *help, *version;
	const char *all, *out, *against, *migration, *contract, *schema, *lock_timeout, *allow_untried;
	const char *limit, *state, *note, *link, *risks, *expires, *seal, *drop_columns, *allow_empty;
	const char *delete_extra;
	const char *every, *exec, *cursor, *notify, *source, *source_name, *as;
	const char *run, *context, *listen, *origin, *tls_cert, *tls_key;

	const char *program; /* the command's own name, as it was called */
	Format format;
	int fail_on; /* a rank of impact */
	char **operands;
	int noperands;
	char **command;			/* the words after "check --", and NULL */
	const char **with_data; /* each pattern of --with-data */
	int nwith_data;
} Options;

extern Options options;

extern void parse_options(int argc, char **argv);
extern void check_options(const char *command, const char *allowed);

#endif
