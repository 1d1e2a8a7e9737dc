/* etl_schema_propose(): what a person could do about a subject's drift.  It writes nothing. */
#include "postgres.h"

#include "authoring/authoring.h"
#include "authoring/migration.h"
#include "authoring/writing.h"
#include "capture/reference.h"
#include "contract/adapters.h"
#include "contract/contract.h"
#include "diff/diff.h"
#include "formats/schema_parts.h"
#include "lineage/impact.h"
#include "miscadmin.h"
#include "server/subtransaction.h"
#include "store/rights.h"
#include "store/settings.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

/* How far back to look for the shape that kept the contract. */
#define MAX_VERSIONS_SEARCHED 200

typedef enum Bump
{
	BUMP_NONE,
	BUMP_MINOR,
	BUMP_MAJOR
} Bump;

typedef struct Proposal
{
	const char *subject;
	const EtlContract *contract; /* may be NULL */
	EtlObservation *live;		 /* likewise */
	EtlComparison *comparison;	 /* with the contract, if there is one */

	/* The shape that consumers expect: a version, or for 0 the contract.  May be NULL. */
	EtlObservation *older;
	int32 older_version;

	EtlEvaluation *evaluation;
	List *notes;
	StringInfoData out;
} Proposal;

static void
note(Proposal *proposal, const char *sentence)
{
	proposal->notes = etl_append_text(proposal->notes, sentence);
}

/* A contract has no field ids, so the history's renames reach it as aliases. */
static void
add_former_names(const EtlShape *named, const EtlMatch *match)
{
	ListCell *cell;
	ListCell *copy;

	forboth(cell, match->after->fields, copy, named->fields)
	{
		const EtlField *old = etl_predecessor(match, lfirst(cell));
		EtlField *field = lfirst(copy);

		if (old != NULL && old->name != NULL && !etl_same_text(old->name, field->name))
			field->aliases = lappend(field->aliases, pstrdup(old->name));
	}
}

static bool
breaks_form(const EtlComparison *comparison)
{
	ListCell *cell;

	foreach(cell, comparison->deviations)
	{
		if (etl_breaks_form(lfirst(cell)))
			return true;
	}
	return false;
}

/* Finds the latest version that had the promised fields, and learns the renames since. */
static void
compare_with_contract(Proposal *proposal)
{
	EtlObservation *promise = proposal->contract->promise;
	int32 latest = etl_latest_number(proposal->subject);
	EtlObservation *named;
	MemoryContext scratch;

	proposal->comparison = etl_contract_compare(proposal->contract, proposal->live);
	if (proposal->live == NULL || !breaks_form(proposal->comparison))
		return;
	named = etl_without_identity(proposal->live);
	proposal->older = promise;
	etl_observation_shape(named);
	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "etlantic version", ALLOCSET_DEFAULT_SIZES);
	for (int32 version = latest; version > Max(0, latest - MAX_VERSIONS_SEARCHED); version--)
	{
		MemoryContext outer = MemoryContextSwitchTo(scratch);
		EtlObservation *recorded = etl_visible_version(proposal->subject, version);
		bool kept = recorded != NULL && !breaks_form(etl_compare(promise, recorded));
		const EtlMatch *match =
			recorded != NULL ? etl_match_shapes(recorded->shape, proposal->live->shape) : NULL;

		MemoryContextSwitchTo(outer);
		if (match != NULL)
			add_former_names(named->shape, match);
		if (kept)
		{
			proposal->older = recorded;
			proposal->older_version = version;
			break;
		}
		MemoryContextReset(scratch);
	}
	proposal->comparison = etl_compare(promise, named);
}

/* The baseline; or where nothing is open, the version before the last change. */
static void
choose_older_version(Proposal *proposal)
{
	int32 latest = etl_latest_number(proposal->subject);
	int32 version = etl_baseline_number(proposal->subject);
	EtlObservation *older = etl_visible_version(proposal->subject, version);

	if (version == latest && latest > 1 &&
		(older == NULL ||
		 (proposal->live != NULL && etl_hash_equal(&older->digest, &proposal->live->digest))))
		older = etl_visible_version(proposal->subject, version = latest - 1);
	proposal->older = older;
	proposal->older_version = version;
}

static EtlEvaluation *
gather_changes(const Proposal *proposal)
{
	EtlEvaluation *evaluation =
		etl_evaluation_create(proposal->subject, ETL_MODE_DDL,
							  proposal->contract == NULL && proposal->older != NULL
								  ? etl_diff(proposal->older, proposal->live)->changes
								  : NIL);
	ListCell *cell;

	if (proposal->contract == NULL)
		return evaluation;
	foreach(cell, proposal->comparison->deviations)
	{
		const EtlDeviation *deviation = lfirst(cell);

		if (deviation->verdict != ETL_UNVERIFIABLE)
			etl_evaluation_add(evaluation, deviation->change)->verdict = deviation->verdict;
	}
	return evaluation;
}

static void
put_change(StringInfo out, const EtlChange *change, EtlVerdict verdict)
{
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "kind", etl_change_kinds.words[change->kind]);
	etl_json_put_string(out, "path", change->path);
	etl_json_put_string(out, "before", etl_value_display(change->before));
	etl_json_put_string(out, "after", etl_value_display(change->after));
	etl_json_put_string(out, "impact", etl_impacts.words[change->impact]);
	etl_json_put_string(out, "verdict",
						verdict != ETL_NO_CONTRACT ? etl_verdicts.words[verdict] : NULL);
	etl_json_put_string(out, "note", change->note);
	appendStringInfoChar(out, '}');
}

static void
put_changes(Proposal *proposal)
{
	StringInfo out = &proposal->out;
	ListCell *cell;

	etl_json_put_string(out, "basis",
						proposal->contract != NULL ? psprintf("%s@contract", proposal->subject)
						: proposal->older != NULL
							? psprintf("%s@%d", proposal->subject, proposal->older_version)
							: NULL);
	etl_json_open(out, "changes", '[');
	if (proposal->contract == NULL)
	{
		foreach(cell, proposal->evaluation->findings)
			put_change(out, ((EtlFinding *) lfirst(cell))->change, ETL_NO_CONTRACT);
	}
	else
	{
		foreach(cell, proposal->comparison->deviations)
			put_change(out, ((EtlDeviation *) lfirst(cell))->change,
					   ((EtlDeviation *) lfirst(cell))->verdict);
	}
	appendStringInfoChar(out, ']');
}

static Bump
bump_for(const EtlComparison *comparison)
{
	Bump bump = BUMP_NONE;
	ListCell *cell;

	if (comparison == NULL)
		return BUMP_NONE;
	foreach(cell, comparison->deviations)
	{
		const EtlDeviation *deviation = lfirst(cell);

		if (etl_calls_for_revision(deviation))
			bump = Max(bump, deviation->change->impact == ETL_BREAKING ? BUMP_MAJOR : BUMP_MINOR);
	}
	return bump;
}

/* Keeps a prefix such as "v".  A version without a number counts as 1.0.0. */
static const char *
next_version(const char *version, Bump bump)
{
	int prefix = (int) strcspn(version, "0123456789");
	char *end;
	long major = strtol(version + prefix, &end, 10);
	long minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;

	if (bump == BUMP_NONE)
		return version;
	if (version[prefix] == '\0' || major == LONG_MAX || minor == LONG_MAX)
		return next_version("1.0.0", bump);
	return bump == BUMP_MAJOR ? psprintf("%.*s%ld.0.0", prefix, version, major + 1)
							  : psprintf("%.*s%ld.%ld.0", prefix, version, major, minor + 1);
}

static void
note_quality_rules(Proposal *proposal)
{
	List *rules = etl_contract_quality_rules(proposal->subject, NULL);
	ListCell *cell;
	ListCell *rule;

	foreach(cell, proposal->comparison->deviations)
	{
		const EtlDeviation *deviation = lfirst(cell);
		const char *path = deviation->change->path;

		CHECK_FOR_INTERRUPTS();
		if (!etl_breaks_form(deviation) || path == NULL)
			continue;
		foreach(rule, rules)
		{
			if (etl_rule_names_path(lfirst(rule), path))
				note(proposal, psprintf("Review the quality rule %s: it names %s.",
										((EtlQualityRule *) lfirst(rule))->name, path));
		}
	}
}

static const char *
next_text(Proposal *proposal, const char *version)
{
	const EtlContract *contract = proposal->contract;

	if (proposal->live == NULL)
	{
		note(proposal, "The subject is absent. To end its contract, register a revision with "
					   "\"status: retired\".");
		return NULL;
	}
	if (contract == NULL || strcmp(contract->format, "odcs") != 0)
		return etl_odcs_export(proposal->subject, proposal->live, version);
	note_quality_rules(proposal);
	return etl_odcs_revise(contract, proposal->comparison, version, &proposal->notes);
}

static Bump
put_contract(Proposal *proposal)
{
	static const char *const words[] = {"none", "minor", "major"};
	const EtlContract *contract = proposal->contract;
	const char *version = contract != NULL ? contract->version : NULL;
	Bump bump = bump_for(proposal->comparison);
	const char *next = next_version(version != NULL ? version : "1.0.0", bump);
	StringInfo out = &proposal->out;

	etl_json_open(out, "contract", '{');
	if (contract != NULL)
	{
		etl_json_put_int(out, "revision", contract->revision);
		etl_json_put_string(out, "status",
							etl_verdicts.words[etl_comparison_verdict(proposal->comparison)]);
		etl_json_put_string(out, "version", version);
		etl_json_put_string(out, "bump", words[bump]);
	}
	etl_json_put_string(out, "next_version", next);
	etl_json_put_string(out, "text", next_text(proposal, next));
	appendStringInfoChar(out, '}');
	return bump;
}

/* Gives the owners of the consumers that it lists. */
static List *
put_consumers(Proposal *proposal)
{
	EtlChangeSet set = {.subject = proposal->subject,
						.changes = etl_evaluation_changes(proposal->evaluation)};
	StringInfo out = &proposal->out;
	List *owners = NIL;
	ListCell *cell;

	etl_json_open(out, "consumers", '[');
	foreach(cell, etl_lineage_impact(&set))
	{
		const EtlConsequence *reach = lfirst(cell);

		if (reach->verdict == ETL_UNAFFECTED)
			continue;
		etl_json_open(out, NULL, '{');
		etl_json_put_string(out, "consumer", reach->consumer);
		etl_json_put_string(out, "consumer_kind", reach->kind);
		etl_json_put_string(out, "owner", reach->owner);
		etl_json_put_string(out, "change", etl_change_kinds.words[reach->change->kind]);
		etl_json_put_string(out, "path", reach->change->path);
		etl_json_put_string(out, "consumer_path", reach->consumer_path);
		etl_json_put_string(out, "verdict", etl_reach_verdicts.words[reach->verdict]);
		etl_json_put_string(out, "severity", etl_severities.words[reach->severity]);
		appendStringInfoChar(out, '}');
		if (reach->owner != NULL && reach->change->impact > ETL_COMPATIBLE)
			owners = etl_append_text(owners, reach->owner);
	}
	appendStringInfoChar(out, ']');
	return etl_sorted_labels(owners);
}

static void
put_approval(StringInfo out, const char *key, const char *who, const char *reason)
{
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, key, who);
	etl_json_put_string(out, "reason", reason);
	appendStringInfoChar(out, '}');
}

static void
put_approvals(Proposal *proposal, Bump bump, const List *owners)
{
	const EtlPolicy *policy = etl_policy_in_force();
	StringInfo out = &proposal->out;
	EtlDecision decision;
	ListCell *cell;

	if (etl_evaluation_needs_lineage(proposal->evaluation, policy))
		etl_lineage_assess(proposal->evaluation);
	decision = etl_policy_decide(policy, proposal->evaluation);
	etl_json_put_string(out, "action", etl_actions.words[decision.action]);
	etl_json_open(out, "approvals", '[');
	if (bump != BUMP_NONE)
		put_approval(out, "right", "admin", "Only an admin can register the next revision.");
	if (decision.action >= ETL_QUARANTINE)
		put_approval(out, "right", "review",
					 psprintf("The rule \"%s\" gives %s for %s.", decision.cause->rule,
							  etl_actions.words[decision.action],
							  etl_finding_summary(decision.cause)));
	foreach(cell, owners)
		put_approval(out, "owner", lfirst(cell), "A consumer of theirs is or may be affected.");
	appendStringInfoChar(out, ']');
}

/* A registered adapter that absorbs every change that a view can; or NULL. */
static const char *
sufficient_adapter(const EtlEvaluation *evaluation)
{
	const char *adapter = NULL;
	ListCell *cell;

	foreach(cell, evaluation->findings)
	{
		const EtlFinding *finding = lfirst(cell);

		if (!etl_kind_is(finding->change->kind, ETL_KIND_ADAPTABLE))
			continue;
		if (finding->adapter == NULL || (adapter != NULL && strcmp(adapter, finding->adapter) != 0))
			return NULL;
		adapter = finding->adapter;
	}
	return adapter;
}

static void
put_adapter(Proposal *proposal)
{
	StringInfo out = &proposal->out;
	bool is_contract = proposal->older_version == 0;
	const char *registered = sufficient_adapter(proposal->evaluation);
	EtlAdapterSql sql;

	if (proposal->live == NULL || proposal->older == NULL ||
		!(is_contract || etl_needs_adapter(proposal->older, proposal->live)))
		return;
	if (registered != NULL)
	{
		note(proposal,
			 psprintf("No adapter is proposed, as %s presents the older shape.", registered));
		return;
	}

	/* Its SQL can hold a part of the URI, which masking would not know. */
	if (etl_output_is_masked && etl_subject_is_uri(proposal->subject))
		return;
	sql = etl_adapter_sql(proposal->subject, proposal->older_version,
						  is_contract ? proposal->comparison
									  : etl_compare(proposal->older, proposal->live));
	etl_json_open(out, "adapter", '{');
	etl_json_put_string(out, "view", sql.view);
	etl_json_put_string(out, "sql", sql.definition);
	etl_json_put_string(out, "test", sql.test);
	etl_json_put_string(out, "register",
						psprintf("SELECT etl_adapter_register(%s, %s);",
								 quote_literal_cstr(proposal->subject),
								 quote_literal_cstr(sql.view)));
	appendStringInfoChar(out, '}');
	proposal->notes = list_concat(proposal->notes, sql.notes);
}

/* One direction of a migration. */
typedef struct Migration
{
	EtlObservation *from;
	EtlObservation *to;
	List *statements;
	bool destroys_data;
} Migration;

static void
plan_migration(void *argument)
{
	Migration *migration = argument;
	ListCell *cell;

	foreach(cell, etl_subject_migration((EtlPlanRequest){&etl_postgresql_dialect}, migration->from,
										migration->to, DT_NOEND))
	{
		migration->statements = lappend(migration->statements, etl_step_sql(lfirst(cell)));
		migration->destroys_data |= ((EtlDdlStep *) lfirst(cell))->destroys_data;
	}
}

/* Writes the SQL of one direction, or notes why there is none. */
static void
put_direction(Proposal *proposal, const char *key, Migration migration)
{
	ErrorData *error = etl_try_subtransaction(plan_migration, &migration);

	if (error != NULL && error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED &&
		error->sqlerrcode != ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST)
		ReThrowError(error);
	etl_json_open(&proposal->out, key, '{');
	if (error != NULL)
		etl_json_put_string(&proposal->out, "error",
							psprintf("%s: %s", error->message, error->detail ? error->detail : ""));
	else
	{
		etl_json_put_string(&proposal->out, "sql", etl_join(migration.statements, "\n"));
		etl_json_put_bool(&proposal->out, "destroys_data", migration.destroys_data);
	}
	appendStringInfoChar(&proposal->out, '}');
}

/*
 * Writes the SQL from the older shape to the live one, and back.  It can hold functions' bodies and
 * triggers' arguments, so a masked proposal has none.
 */
static void
put_migration(Proposal *proposal)
{
	if (proposal->live == NULL || proposal->older == NULL ||
		etl_subject_is_uri(proposal->subject) || proposal->evaluation->findings == NIL ||
		etl_output_is_masked)
		return;
	etl_json_open(&proposal->out, "migration", '{');
	put_direction(proposal, "forward", (Migration){proposal->older, proposal->live});
	put_direction(proposal, "revert", (Migration){proposal->live, proposal->older});
	appendStringInfoChar(&proposal->out, '}');
}

/*
 * Returns, as JSON, a subject's drift with a revised contract, the affected consumers, the
 * approvals that are needed, an adapter and the migration.
 */
char *
etl_propose(const char *subject)
{
	Proposal proposal = {.subject = subject};
	StringInfo out = &proposal.out;
	Bump bump;

	proposal.live = etl_observe_live(proposal.subject);
	proposal.contract = etl_contract_in_force(proposal.subject);
	if (proposal.live == NULL && proposal.contract == NULL &&
		etl_latest_number(proposal.subject) == 0)
		etl_reject_unknown_subject(proposal.subject);
	if (proposal.contract != NULL && !etl_contract_is_visible(proposal.contract))
	{
		note(&proposal, ETL_HIDDEN_CONTRACT);
		proposal.contract = NULL;
	}
	if (proposal.contract != NULL)
		compare_with_contract(&proposal);
	if (proposal.older == NULL)
		choose_older_version(&proposal);
	proposal.evaluation = gather_changes(&proposal);
	etl_adapters_absorb(proposal.evaluation, proposal.older);

	initStringInfo(out);
	etl_json_open(out, NULL, '{');
	etl_json_put_string(out, "subject", proposal.subject);
	put_changes(&proposal);
	bump = put_contract(&proposal);
	put_approvals(&proposal, bump, put_consumers(&proposal));
	put_adapter(&proposal);
	put_migration(&proposal);
	etl_json_put_strings(out, "notes", proposal.notes);
	appendStringInfoChar(out, '}');
	return out->data;
}
