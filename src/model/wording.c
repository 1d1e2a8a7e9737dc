/*
 * How a change is worded for people.  No hash and no stored form depends on etl_value_display()
 * or etl_change_summary(), so they can be improved freely.
 */
#include "postgres.h"

#include "model/change.h"

/*
 * Returns the text that people see for one side of a change, or NULL for NULL.  For now it is the
 * spelling.  A type and a path should stay as the manual writes them: masking shows a type only if
 * it recognizes it, and queries join paths with those of other views.
 */
const char *
etl_value_display(const EtlValue *value)
{
	return etl_value_spelling(value);
}

/* Returns one line for a person, such as "type_narrowed total: int64 -> int32 (breaking)". */
char *
etl_change_summary(const EtlChange *change)
{
	return etl_change_line(change, etl_value_display);
}
