/* Runs libFuzzer inside a server, on a query that takes one bytea.  Only "make fuzz" links it. */
#include "postgres.h"

#include "server/subtransaction.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "server/call.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

extern int LLVMFuzzerRunDriver(int *argc, char ***argv,
							   int (*test)(const uint8 *data, size_t size));

static SPIPlanPtr query;
static MemoryContext scratch;

static void
execute(void *input)
{
	Datum argument = PointerGetDatum(input);

	SPI_execute_plan(query, &argument, NULL, false, 0);
	ereport(ERROR, errcode(ERRCODE_RAISE_EXCEPTION),
			errmsg("undone, so that each input meets the same database"));
}

/* The input has an allocation of its own, so the sanitizer sees a read past its end. */
static int
test_one(const uint8 *data, size_t size)
{
	MemoryContext outer = MemoryContextSwitchTo(scratch);
	bytea *input = malloc(VARHDRSZ + size);
	const ErrorData *error;

	SET_VARSIZE(input, VARHDRSZ + size);
	memcpy(VARDATA(input), data, size);
	error = etl_try_subtransaction(execute, input);
	if (error != NULL && error->sqlerrcode == ERRCODE_INTERNAL_ERROR)
	{
		write_stderr("bad input gave an internal error: %s\n", error->message);
		abort();
	}
	free(input);
	MemoryContextSwitchTo(outer);
	MemoryContextReset(scratch);
	return 0;
}

PG_FUNCTION_INFO_V1(etl_fuzz);
Datum
etl_fuzz(PG_FUNCTION_ARGS)
{
	List *options = lcons("fuzz", etl_text_list(PG_GETARG_DATUM(1)));
	int argc = list_length(options);
	char **argv = palloc0(sizeof(char *) * (argc + 1));
	Oid type = BYTEAOID;

	for (int i = 0; i < argc; i++)
		argv[i] = list_nth(options, i);
	SPI_connect();
	query = SPI_prepare(etl_text_arg(fcinfo, 0, "query"), 1, &type);
	scratch = AllocSetContextCreate(CurrentMemoryContext, "fuzz", ALLOCSET_DEFAULT_SIZES);
	PG_RETURN_INT32(LLVMFuzzerRunDriver(&argc, &argv, test_one));
}

/* A type's binary input, which SQL cannot call. */
PG_FUNCTION_INFO_V1(etl_fuzz_receive);
Datum
etl_fuzz_receive(PG_FUNCTION_ARGS)
{
	EtlBytes bytes = etl_bytes_of_varlena(PG_GETARG_VARLENA_PP(0));
	StringInfoData message;
	Oid function;
	Oid parameter;

	initStringInfo(&message);
	appendBinaryStringInfo(&message, bytes.data, (int) bytes.length);
	getTypeBinaryInputInfo(get_fn_expr_rettype(fcinfo->flinfo), &function, &parameter);
	return OidReceiveFunctionCall(function, &message, parameter, -1);
}
