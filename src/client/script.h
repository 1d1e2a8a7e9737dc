/* A file of SQL, cut into statements by psql's lexer.  The text must outlive the Script. */
#ifndef ETL_CLIENT_SCRIPT_H
#define ETL_CLIENT_SCRIPT_H

#include "client/client.h"
#include "fe_utils/psqlscan.h"

typedef struct Script
{
	PsqlScanState lexer;
	PQExpBuffer buffer;
	const char *rest; /* the lines that the lexer has not seen */
	char *line;		  /* the one that it is in, or NULL */
	int line_number;
} Script;

typedef struct Statement
{
	char *text;
	int line;
	bool is_meta;  /* a backslash command of psql */
	bool has_more; /* such a command whose line may go on with another, SQL or a shell's */

	/* Its first words in upper case, each followed by a space; or the backslash command's name. */
	char words[128];
} Statement;

extern Script script_open(const char *text);
extern bool script_next(Script *script, bool standard_strings, Statement *statement);
extern bool copies_standard_input(const Statement *statement);
extern const char *script_copy_data(Script *script, size_t *length);

/* Whether a statement starts with any of some texts, each in the form of its words. */
#define STARTS(statement, ...)                                                                     \
	starts_with_any((statement), (const char *const[]){__VA_ARGS__, NULL})
extern bool starts_with_any(const Statement *statement, const char *const *beginnings);

extern const char *skip_token(const char *text);
extern bool take_keyword(const char **text, const char *keyword);
extern char *take_name(const char **text);

extern bool is_harmless_meta_command(const Statement *statement);
extern bool is_about_our_triggers(const Statement *statement);
extern char *created_role(const Statement *statement);
extern char *new_owner(const Statement *statement, const char **place);

#endif
