/*
 * Operands that name a schema: a reference, or a file as [FORMAT:]PATH[#OBJECT]. These
 * functions exit after an error.
 */
#ifndef ETL_CLIENT_OPERAND_H
#define ETL_CLIENT_OPERAND_H

#include "client/values.h"

#define NO_SCHEMA "\"%s\" names no schema: the subject is absent there"

typedef struct Operand
{
	const char *reference; /* NULL for a file */
	const char *path;
	const char *format;
	const char *object;
	bool is_folder;
	PQExpBuffer contents; /* empty for a folder */
} Operand;

extern bool names_file(const char *argument);
extern bool is_whole_sql_file(const Operand *operand);
extern Operand read_operand(const char *argument);
extern Operand read_file_operand(const char *argument);
extern json_object *observe_operand(const Operand *operand);

#endif
