/* Bounds the work of expanding a schema's references.  See budget.h. */
#include "postgres.h"

#include "formats/budget.h"

#define BASE_BUDGET ((int64) 48 << 20)
#define BUDGET_PER_DOCUMENT_BYTE 8
#define COST_OF_A_STEP 24

/* Returns the budget for a reading: a fixed amount, and more for each byte of its document. */
EtlBudget
etl_budget_for(const EtlReading *reading)
{
	return (EtlBudget){BASE_BUDGET + BUDGET_PER_DOCUMENT_BYTE * (int64) reading->document.length};
}

/* Charges one step and this many bytes.  Raises an error that names "at" if the budget runs out. */
void
etl_budget_charge(EtlBudget *budget, const EtlJson *at, size_t bytes)
{
	budget->left -= COST_OF_A_STEP + (int64) bytes;
	if (budget->left < 0)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("schema is too large once its references are written out"),
				errdetail("The limit is passed at %s.", etl_json_place(at)),
				errhint("Pass one of its definitions as \"object\"."));
}

/* Returns the length of a string that may be NULL. */
static size_t
length_of(const char *text)
{
	return text != NULL ? strlen(text) : 0;
}

/* Returns the cost of a list of strings: one step for each, and its length. */
static size_t
cost_of_texts(const List *texts)
{
	size_t length = 0;
	ListCell *cell;

	foreach(cell, texts)
		length += COST_OF_A_STEP + strlen(lfirst(cell));
	return length;
}

/* Charges one step and the strings that a field holds, without those of its children. */
void
etl_budget_charge_field(EtlBudget *budget, const EtlJson *at, const EtlField *field)
{
	etl_budget_charge(budget, at,
					  length_of(field->name) + length_of(field->comment) +
						  length_of(field->physical_type) + length_of(field->type.name) +
						  cost_of_texts(field->type.labels) + cost_of_texts(field->aliases) +
						  cost_of_texts(field->details) +
						  (field->expression != NULL ? strlen(field->expression->logical) : 0));
}
