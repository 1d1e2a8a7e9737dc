/*
 * The table of the kinds of change.  A new kind is one more row.
 *
 * As with PostgreSQL's cmdtaglist.h, the file that includes this one defines ETL_CHANGE_KIND, so
 * there is no include guard.  A row's position is its stored number: add rows only at the end.
 *
 * A row has, line by line:
 * - the symbol, the public word, and the kind of value as which a side is read from its spelling;
 * - its categories (see EtlChangeCategory);
 * - its usual impact, whom it usually breaks, and its usual risks;
 * - what to do about it, or NULL.
 */

/* clang-format off */
ETL_CHANGE_KIND(ETL_SUBJECT_ADDED, "subject_added", ETL_VALUE_TEXT,
	0,
	ETL_COMPATIBLE, 0, 0,
	NULL)
ETL_CHANGE_KIND(ETL_SUBJECT_REMOVED, "subject_removed", ETL_VALUE_TEXT,
	ETL_KIND_VACATES_SUBJECT,
	ETL_BREAKING, READERS | WRITERS, ETL_RISK_DATA_DESTRUCTIVE,
	"Move its consumers first, or leave a view under this name.")
ETL_CHANGE_KIND(ETL_SUBJECT_RENAMED, "subject_renamed", ETL_VALUE_SUBJECT,
	ETL_KIND_VACATES_SUBJECT | ETL_KIND_RENAME,
	ETL_BREAKING, READERS | WRITERS, ETL_RISK_DIRECT_RENAME,
	"Leave a view under the old name until its consumers have moved.")
ETL_CHANGE_KIND(ETL_FIELD_ADDED, "field_added", ETL_VALUE_FIELD,
	ETL_KIND_NEW_VALUES,
	ETL_COMPATIBLE, 0, 0,
	"Give the field a default, or update every writer first.")
ETL_CHANGE_KIND(ETL_FIELD_REMOVED, "field_removed", ETL_VALUE_FIELD,
	ETL_KIND_VACATES_PATH | ETL_KIND_ADAPTABLE,
	ETL_BREAKING, READERS | WRITERS, ETL_RISK_DATA_DESTRUCTIVE,
	"Stop reading and writing the field before it is dropped.")
ETL_CHANGE_KIND(ETL_FIELD_RENAMED, "field_renamed", ETL_VALUE_PATH,
	ETL_KIND_VACATES_PATH | ETL_KIND_NEW_PATH | ETL_KIND_RENAME | ETL_KIND_ADAPTABLE,
	ETL_BREAKING, READERS | WRITERS, ETL_RISK_DIRECT_RENAME,
	"Offer both names, through a view or a second field, until consumers have moved.")
ETL_CHANGE_KIND(ETL_FIELD_MOVED, "field_moved", ETL_VALUE_PATH,
	ETL_KIND_VACATES_PATH | ETL_KIND_NEW_PATH | ETL_KIND_ADAPTABLE,
	ETL_BREAKING, READERS | WRITERS, ETL_RISK_DIRECT_RENAME,
	"Offer the field at both paths until consumers have moved.")
ETL_CHANGE_KIND(ETL_FIELD_REPLACED, "field_replaced", ETL_VALUE_FIELD,
	ETL_KIND_NEW_VALUES,
	ETL_CONDITIONAL, READERS, ETL_RISK_DATA_DESTRUCTIVE,
	"Check that consumers accept the new values, and reload copies of the old ones.")
ETL_CHANGE_KIND(ETL_FIELD_REORDERED, "field_reordered", ETL_VALUE_ORDER,
	0,
	ETL_INFORMATIONAL, 0, 0,
	NULL)
ETL_CHANGE_KIND(ETL_DEFINITION_CHANGED, "definition_changed", ETL_VALUE_EXPRESSION,
	0,
	ETL_INFORMATIONAL, 0, 0,
	NULL)
ETL_CHANGE_KIND(ETL_REPRESENTATION_CHANGED, "representation_changed", ETL_VALUE_TEXT,
	0,
	ETL_INFORMATIONAL, 0, 0,
	NULL)
ETL_CHANGE_KIND(ETL_TYPE_WIDENED, "type_widened", ETL_VALUE_TYPE,
	ETL_KIND_TYPE | ETL_KIND_OTHER_TYPE | ETL_KIND_ADAPTABLE,
	ETL_COMPATIBLE, READERS, 0,
	NULL)
ETL_CHANGE_KIND(ETL_TYPE_NARROWED, "type_narrowed", ETL_VALUE_TYPE,
	ETL_KIND_TYPE | ETL_KIND_OTHER_TYPE | ETL_KIND_ADAPTABLE,
	ETL_BREAKING, WRITERS, ETL_RISK_DATA_DESTRUCTIVE,
	"Check that stored values, and those that writers send, fit the new type.")
ETL_CHANGE_KIND(ETL_TYPE_CHANGED, "type_changed", ETL_VALUE_TYPE,
	ETL_KIND_TYPE | ETL_KIND_OTHER_TYPE | ETL_KIND_ADAPTABLE,
	ETL_BREAKING, READERS | WRITERS, 0,
	"Add a field of the new type, fill it, move consumers, then drop the old one.")
ETL_CHANGE_KIND(ETL_NESTED_CHANGED, "nested_changed", ETL_VALUE_TYPE,
	ETL_KIND_TYPE | ETL_KIND_OTHER_TYPE | ETL_KIND_ADAPTABLE,
	ETL_BREAKING, READERS | WRITERS, 0,
	"Add a field of the new structure, fill it, move consumers, then drop the old one.")
ETL_CHANGE_KIND(ETL_ENUM_CHANGED, "enum_changed", ETL_VALUE_TYPE,
	ETL_KIND_TYPE | ETL_KIND_ADAPTABLE,
	ETL_CONDITIONAL, READERS, 0,
	"Update the consumers that list or compare the labels.")
ETL_CHANGE_KIND(ETL_NULLABILITY_CHANGED, "nullability_changed", ETL_VALUE_NULLABILITY,
	0,
	ETL_CONDITIONAL, 0, 0,
	"Check that readers handle the nulls that are allowed, and that writers send no others.")
ETL_CHANGE_KIND(ETL_DEFAULT_CHANGED, "default_changed", ETL_VALUE_EXPRESSION,
	0,
	ETL_CONDITIONAL, 0, 0,
	"Check the writers that leave this field out.")
ETL_CHANGE_KIND(ETL_GENERATION_CHANGED, "generation_changed", ETL_VALUE_GENERATION,
	0,
	ETL_CONDITIONAL, 0, 0,
	"Check which writers supply this field and which leave it out.")
ETL_CHANGE_KIND(ETL_COLLATION_CHANGED, "collation_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, READERS, 0,
	"Check the consumers that sort, compare or join on this field.")
ETL_CHANGE_KIND(ETL_PARTITION_CHANGED, "partition_changed", ETL_VALUE_CONSTRAINT,
	ETL_KIND_CONSTRAINT,
	ETL_CONDITIONAL, WRITERS, 0,
	"Check that every row has a partition, and that queries still prune.")
ETL_CHANGE_KIND(ETL_IDENTITY_CHANGED, "identity_changed", ETL_VALUE_CONSTRAINT,
	ETL_KIND_CONSTRAINT,
	ETL_CONDITIONAL, READERS, 0,
	"Check that change-data consumers can still match updates and deletes.")
ETL_CHANGE_KIND(ETL_CONSTRAINT_ADDED, "constraint_added", ETL_VALUE_CONSTRAINT,
	ETL_KIND_CONSTRAINT | ETL_KIND_ROW_RULE,
	ETL_CONDITIONAL, WRITERS, 0,
	"Check that every writer obeys the constraint.")
ETL_CHANGE_KIND(ETL_CONSTRAINT_REMOVED, "constraint_removed", ETL_VALUE_CONSTRAINT,
	ETL_KIND_CONSTRAINT | ETL_KIND_ROW_RULE | ETL_KIND_ENDS_RULE,
	ETL_CONDITIONAL, READERS, 0,
	"Check the consumers that rely on the constraint.")
ETL_CHANGE_KIND(ETL_CONSTRAINT_CHANGED, "constraint_changed", ETL_VALUE_CONSTRAINT,
	ETL_KIND_CONSTRAINT | ETL_KIND_ROW_RULE | ETL_KIND_ENDS_RULE,
	ETL_CONDITIONAL, READERS | WRITERS, 0,
	"Check writers against the new rule, and readers that rely on the old one.")
ETL_CHANGE_KIND(ETL_KEY_CHANGED, "key_changed", ETL_VALUE_CONSTRAINT,
	ETL_KIND_CONSTRAINT | ETL_KIND_ROW_RULE | ETL_KIND_ENDS_RULE,
	ETL_BREAKING, READERS | WRITERS, ETL_RISK_SHADOW_CUTOVER,
	"Update upserts and joins on the key, and reload copies that use it.")
ETL_CHANGE_KIND(ETL_UNKNOWN_CHANGE, "unknown_change", ETL_VALUE_TYPE,
	ETL_KIND_TYPE | ETL_KIND_ADAPTABLE,
	ETL_UNKNOWN_IMPACT, READERS | WRITERS, 0,
	"Have someone who knows both types review the change.")
ETL_CHANGE_KIND(ETL_OWNER_CHANGED, "owner_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, 0, 0,
	"Check what runs with the owner's rights, and that the old owner still has the privileges it needs.")
ETL_CHANGE_KIND(ETL_PRIVILEGE_GRANTED, "privilege_granted", ETL_VALUE_TEXT,
	0,
	ETL_COMPATIBLE, 0, 0,
	"Check that everyone who gains it may see or change this.")
ETL_CHANGE_KIND(ETL_PRIVILEGE_REVOKED, "privilege_revoked", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, READERS | WRITERS, ETL_RISK_ACCESS_NARROWED,
	"Check that the role no longer needs it.")
ETL_CHANGE_KIND(ETL_PRIVILEGE_LOST, "privilege_lost", ETL_VALUE_TEXT,
	0,
	ETL_BREAKING, READERS | WRITERS, 0,
	"Grant it again in the transaction that makes the object again.")
ETL_CHANGE_KIND(ETL_KIND_CHANGED, "kind_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, READERS | WRITERS, 0,
	"Check that consumers can still read and write it as they did.")
ETL_CHANGE_KIND(ETL_ROW_SECURITY_CHANGED, "row_security_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, READERS | WRITERS, 0,
	"Check which rows each role can now read and write.")
ETL_CHANGE_KIND(ETL_POLICY_ADDED, "policy_added", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, READERS | WRITERS, 0,
	"Check which rows each role can now read and write.")
ETL_CHANGE_KIND(ETL_POLICY_REMOVED, "policy_removed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, READERS | WRITERS, 0,
	"Check which rows each role can now read and write.")
ETL_CHANGE_KIND(ETL_POLICY_CHANGED, "policy_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, READERS | WRITERS, 0,
	"Check which rows each role can now read and write.")
ETL_CHANGE_KIND(ETL_TRIGGER_ADDED, "trigger_added", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, WRITERS, 0,
	"Check what writes now do besides storing their rows.")
ETL_CHANGE_KIND(ETL_TRIGGER_REMOVED, "trigger_removed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, WRITERS, 0,
	"Check what relied on the trigger.")
ETL_CHANGE_KIND(ETL_TRIGGER_CHANGED, "trigger_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, WRITERS, 0,
	"Check what writes now do besides storing their rows.")
ETL_CHANGE_KIND(ETL_RULE_ADDED, "rule_added", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, WRITERS, 0,
	"Check what writes are now rewritten to.")
ETL_CHANGE_KIND(ETL_RULE_REMOVED, "rule_removed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, WRITERS, 0,
	"Check what relied on the rule.")
ETL_CHANGE_KIND(ETL_RULE_CHANGED, "rule_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, WRITERS, 0,
	"Check what writes are now rewritten to.")
ETL_CHANGE_KIND(ETL_PARENT_CHANGED, "parent_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, READERS, 0,
	"Check the queries on the parent, which gain or lose these rows.")
ETL_CHANGE_KIND(ETL_OPTION_CHANGED, "option_changed", ETL_VALUE_TEXT,
	0,
	ETL_INFORMATIONAL, 0, 0,
	"Check what relies on the option.")
ETL_CHANGE_KIND(ETL_SEQUENCE_CHANGED, "sequence_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, WRITERS, 0,
	"Check that the values to come are unique, and that they do not run out.")
ETL_CHANGE_KIND(ETL_PARTITION_ADDED, "partition_added", ETL_VALUE_TEXT,
	0,
	ETL_COMPATIBLE, 0, 0,
	NULL)
ETL_CHANGE_KIND(ETL_PARTITION_REMOVED, "partition_removed", ETL_VALUE_TEXT,
	0,
	ETL_COMPATIBLE, 0, 0,
	"Copy its rows first, or detach it and keep it.")
ETL_CHANGE_KIND(ETL_PARTITION_EXPIRED, "partition_expired", ETL_VALUE_TEXT,
	0,
	ETL_COMPATIBLE, 0, 0,
	NULL)
ETL_CHANGE_KIND(ETL_SUBJECT_EMPTIED, "subject_emptied", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, READERS, ETL_RISK_DATA_DESTRUCTIVE,
	"Copy the rows into the new table in the same transaction.")
ETL_CHANGE_KIND(ETL_RESULT_CHANGED, "result_changed", ETL_VALUE_TEXT,
	0,
	ETL_BREAKING, READERS, 0,
	"Make a function of another name, move its callers, then drop this one.")
ETL_CHANGE_KIND(ETL_SECURITY_CHANGED, "security_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, 0, 0,
	"Check whose rights it now runs with, and who may use it.")
ETL_CHANGE_KIND(ETL_BEHAVIOR_CHANGED, "behavior_changed", ETL_VALUE_TEXT,
	0,
	ETL_CONDITIONAL, READERS | WRITERS, 0,
	"Check what relies on how it behaved.")
ETL_CHANGE_KIND(ETL_HAZARD, "hazard", ETL_VALUE_TEXT,
	0,
	ETL_INFORMATIONAL, 0, 0,
	NULL)
/* clang-format on */
