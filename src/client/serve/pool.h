/*
 * The server's connections to the database.  Each is one caller's own login, so a call has exactly
 * that role's rights.  Threads share them.
 */
#ifndef ETL_CLIENT_SERVE_POOL_H
#define ETL_CLIENT_SERVE_POOL_H

#include "client/operations.h"

#define MAX_DATABASE_CONNECTIONS 20
#define MAX_ROLE_BYTES 63
#define MAX_PASSWORD_BYTES 4095 /* the tokens of managed services are long */

/* An empty role stands for the command's own connection.  Unused bytes are zero. */
typedef struct Login
{
	char role[MAX_ROLE_BYTES + 1];
	char password[MAX_PASSWORD_BYTES + 1];
} Login;

typedef enum Admission
{
	ADMITTED,
	LOGIN_REFUSED,
	DATABASE_UNAVAILABLE
} Admission;

extern void start_pool(PGconn *own);
extern Admission take_session(const Login *login, Session **session);
extern void return_session(Session *session);
extern int count_database_connections(void);
extern bool database_answers(void);
extern void interrupt_pool(void);
extern void close_idle_connections(bool all);

#endif
