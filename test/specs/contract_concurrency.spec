# Registering from two connections, and a commit that meets a contract or a busy adapter.

setup
{
	SET client_min_messages = error;
	CREATE EXTENSION etlantic CASCADE;
	CREATE TABLE t (a int NOT NULL, b int);
	CREATE TABLE other (c int);
	CREATE VIEW t_v1 AS SELECT a, b FROM t, other;
	DO $$ BEGIN
		PERFORM etl_policy_set('p', jsonb_build_object('rules', ARRAY[
			jsonb_build_object('verdict', 'violated', 'action', 'quarantine'),
			jsonb_build_object('subject', 'public.t', 'action', 'adapt')]));
		PERFORM etl_watch(profile => 'p', exclude => ARRAY['*_v1']);
	END $$;
}

teardown
{
	DROP EXTENSION etlantic;
	DROP TABLE t, other CASCADE;
}

session one
setup { SET client_min_messages = error; }
step begin1 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step register1 { SELECT etl_contract_register(E'schema:\n- name: t\n  properties:\n  - name: a\n    required: true'); }
step loosen1 { ALTER TABLE t ALTER a DROP NOT NULL; }
step adapter1 { SELECT etl_adapter_register('t', 't_v1'); }
step rename1 { ALTER TABLE t RENAME b TO z; }
step commit1 { COMMIT; }

session two
setup { SET client_min_messages = error; }
step register2 { SELECT etl_contract_register(E'schema:\n- name: t\n  properties:\n  - name: a\n    required: true'); }
step lock2 { BEGIN; LOCK other; }
step commit2 { COMMIT; }
step revisions { SELECT revision FROM etlantic.contracts; }
step actions { SELECT kind, action FROM etlantic.changes WHERE subject = 'public.t' AND version > 1; }

permutation begin1 register1 register2 commit1 revisions
permutation begin1 loosen1 register2 commit1 actions
permutation adapter1 lock2 rename1 commit2 actions
