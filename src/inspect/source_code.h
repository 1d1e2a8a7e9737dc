/*
 * Doing without the code of a source whose catalogs are loaded here.
 *
 * None of its functions runs, and none of its libraries need be installed.  The command presents
 * each type of an extension as text, and its modifiers, as in vector(3), are only remembered.
 */
#ifndef ETL_INSPECT_SOURCE_CODE_H
#define ETL_INSPECT_SOURCE_CODE_H

extern void etl_bar_source_code(void);
extern void etl_lift_bar_on_source_code(void);
extern int32 etl_typmod_of_text(const char *text);
extern const char *etl_text_of_typmod(int32 typmod);

#endif
