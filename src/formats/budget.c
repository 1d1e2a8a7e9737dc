/* The bound on what references expand to. */
#include "postgres.h"

#include "formats/budget.h"

#define BASE_BUDGET ((int64) 48 << 20)
#define BUDGET_PER_DOCUMENT_BYTE 8
#define COST_OF_A_STEP 24

EtlBudget
etl_budget(const EtlReading *reading)
{
	return (EtlBudget){BASE_BUDGET + BUDGET_PER_DOCUMENT_BYTE * (int64) reading->document.length};
}

void
etl_spend(EtlBudget *budget, const EtlJson *at, size_t bytes)
{
	budget->left -= COST_OF_A_STEP + (int64) bytes;
	if (budget->left < 0)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("schema is too large once its references are written out"),
				errdetail("The limit is passed at %s.", etl_json_place(at)),
				errhint("Pass one of its definitions as \"object\"."));
}

static size_t
length_of(const char *text)
{
	return text != NULL ? strlen(text) : 0;
}

static size_t
length_of_all(const List *texts)
{
	size_t length = 0;
	ListCell *cell;

	foreach(cell, texts)
		length += COST_OF_A_STEP + strlen(lfirst(cell));
	return length;
}

void
etl_spend_on_field(EtlBudget *budget, const EtlJson *at, const EtlField *field)
{
	etl_spend(budget, at,
			  length_of(field->name) + length_of(field->comment) + length_of(field->physical_type) +
				  length_of(field->type.name) + length_of_all(field->type.labels) +
				  length_of_all(field->aliases) + length_of_all(field->details) +
				  (field->expression != NULL ? strlen(field->expression->logical) : 0));
}
