/* Who a caller is: by a password, by a session's token, or by the token that the command printed.
 */
#ifndef ETL_CLIENT_SERVE_LOGINS_H
#define ETL_CLIENT_SERVE_LOGINS_H

#include "client/serve/pool.h"

#define TOKEN_BYTES 32
#define FAILURE_WINDOW_SECONDS 60

/* Hexadecimal digits, and a zero byte. */
typedef struct Token
{
	char text[2 * TOKEN_BYTES + 1];
} Token;

extern bool set_login(Login *login, const char *role, size_t role_length, const char *password);

extern const char *create_own_token(void);
extern Token start_login_session(const Login *login);
extern bool find_login_session(const char *token, Login *login);
extern void end_login_session(const char *token);
extern int expire_login_sessions(void);

extern bool may_try_password(const char *address, const char *role, bool has_failed);

#endif
