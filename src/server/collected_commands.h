/* What the server has collected of the DDL statement that is ending. */
#ifndef ETL_SERVER_COLLECTED_COMMANDS_H
#define ETL_SERVER_COLLECTED_COMMANDS_H

#include "tcop/deparse_utility.h"

extern List *etl_collected_commands(void);

#endif
