/* The bar on running a source's functions, and the modifiers of its extensions' types. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "inspect/object_row.h"
#include "inspect/source_code.h"
#include "model/map.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

static needs_fmgr_hook_type usual_needs_hook;
static fmgr_hook_type usual_hook;

/* The text of each modifier, by the number that stands for it.  NULL while there is no bar. */
static EtlIdMap *typmods;

/* Returns true for a function of the source, unless one of ours stands in for it. */
static bool
is_barred(Oid function)
{
	const char *code;

	if (function < FirstUnpinnedObjectId)
		return false;
	code = etl_row_text(etl_row_need(ProcedureRelationId, function), "prosrc");
	return strcmp(code, "etl_source_typmod_in") != 0 && strcmp(code, "etl_source_typmod_out") != 0;
}

static void
refuse_call(FmgrHookEventType event, FmgrInfo *function, Datum *state)
{
	if (event == FHET_START)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("this would run the source's function \"%s\"", get_func_name(function->fn_oid)));
}

/* Makes it an error to call any function that is not compiled into the server. */
void
etl_bar_source_code(void)
{
	Assert(typmods == NULL);
	typmods = etl_id_map_create();
	usual_needs_hook = needs_fmgr_hook;
	usual_hook = fmgr_hook;
	needs_fmgr_hook = is_barred;
	fmgr_hook = refuse_call;
}

/* Undoes etl_bar_source_code(). */
void
etl_lift_bar_on_source_code(void)
{
	typmods = NULL;
	needs_fmgr_hook = usual_needs_hook;
	fmgr_hook = usual_hook;
}

/*
 * Returns the number for a modifier such as "(Point,4326)".  The parser folds its letters, so the
 * first spelling is kept.
 */
int32
etl_typmod_of_text(const char *text)
{
	const char *folded = asc_tolower(text, strlen(text));
	int32 typmod = (int32) (hash_bytes((const unsigned char *) folded, (int) strlen(folded)) >> 1);
	void **slot;

	if (typmods == NULL)
		elog(ERROR, "no source is being inspected");
	if (*(slot = etl_id_map_slot(typmods, typmod)) == NULL)
		*slot = MemoryContextStrdup(GetMemoryChunkContext(typmods), text);
	return typmod;
}

/* Returns the text that etl_typmod_of_text() gave a number for. */
const char *
etl_text_of_typmod(int32 typmod)
{
	const char *text = typmods != NULL ? etl_id_map_get(typmods, typmod) : NULL;

	if (text == NULL)
		elog(ERROR, "unknown type modifier %d", typmod);
	return text;
}
