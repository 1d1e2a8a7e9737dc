/* Notes for what the object-access hook is not told. */
#ifndef ETL_CAPTURE_COMMANDS_H
#define ETL_CAPTURE_COMMANDS_H

#include "nodes/pg_list.h"

extern void etl_note_collected_commands(void);
extern void etl_note_objects_of_roles(const List *roles);

#endif
