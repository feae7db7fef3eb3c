BEGIN;
SELECT no_plan();

CREATE TABLE users (id int PRIMARY KEY, sub text UNIQUE, email text);
CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users, body text);
CREATE TABLE mail (address text, kind text, account_id int);

-- Programs pass arguments by name, so the names are part of the interface.
SELECT is(
    (SELECT proargnames[1:cardinality(arguments)] FROM pg_proc WHERE oid = ('erasure.' || name)::regproc),
    arguments, name || ' takes its documented arguments')
FROM (VALUES
    ('link', '{child,child_key,parent,parent_key,condition}'::text[]),
    ('link_by_name', '{column_name,parent,parent_key}'),
    ('set_rule', '{scope,child,child_key,action,assignments,condition,legal_basis,parent,name}'),
    ('drop_link', '{child,child_key,parent}'),
    ('drop_link_by_name', '{column_name,parent}'),
    ('drop_rule', '{scope,child,child_key,parent,name}')) functions(name, arguments);

SELECT has_column('erasure', name, 'problem', name || ' shows problems')
FROM unnest('{registrations,links,rules}'::name[]) name;

SELECT is_empty('SELECT erasure.dump_config()', 'nothing is set up at first');

CREATE PROCEDURE set_up() LANGUAGE sql AS $$
    SELECT erasure.register_subject('users', 'sub', identity => 'retain');
    SELECT erasure.link('mail', 'address', 'users', 'email', condition => 'kind = ''personal''');
    SELECT erasure.link_by_name('account_id', 'users');
    SELECT erasure.set_rule('subject', 'posts', 'user_id', 'detach', 'body = NULL');
    SELECT erasure.set_rule('subject', 'posts', 'user_id', 'restrict', condition => 'id < 0', name => 'pinned');
$$;
CREATE VIEW entries AS SELECT ARRAY[
    (SELECT count(*) FROM erasure.registrations), (SELECT count(*) FROM erasure.links),
    (SELECT count(*) FROM erasure.rules)]::int[];

CALL set_up();
CREATE TABLE first_dump AS SELECT erasure.dump_config();
SELECT lives_ok('CALL set_up()', 'every call can be repeated');
SELECT is((TABLE entries), '{1,2,2}', 'a repeated call replaces the first');
SELECT results_eq('SELECT erasure.dump_config()', 'TABLE first_dump', 'and leaves the same set-up');
SELECT results_eq(
    'SELECT child::text, child_key, name, action, problem FROM erasure.rules ORDER BY name',
    $$VALUES ('posts', 'user_id', 'default', 'detach', NULL), ('posts', 'user_id', 'pinned', 'restrict', NULL)$$,
    'rules lists each rule');

ALTER TABLE mail DROP kind;
SELECT is((SELECT count(problem) FROM erasure.links), 1::bigint, 'a dropped column marks its link');
SELECT throws_ok($$SELECT erasure.erase_subject('ann', 'sixteen-characters')$$, 'RE006', 'erasure_misconfigured');
SELECT erasure.drop_stale_rules();
SELECT is((TABLE entries), '{1,1,2}', 'drop_stale_rules drops only that link');

SELECT erasure.drop_rule('subject', 'posts', 'user_id', name => 'pinned');
SELECT is((SELECT array_agg(name) FROM erasure.rules), '{default}', 'drop_rule drops only the rule named');

SELECT erasure.drop_rule('subject', 'posts', 'user_id'), erasure.drop_link_by_name('account_id');
SELECT lives_ok(
    $$SELECT erasure.drop_rule('subject', 'posts', 'user_id'), erasure.drop_link_by_name('account_id'),
             erasure.drop_link('mail', 'address')$$,
    'drops can be repeated');
SELECT erasure.unregister_subject();
SELECT is((TABLE entries), '{0,0,0}', 'everything can be dropped');
SELECT is_empty(
    $$SELECT FROM pg_trigger WHERE NOT tgisinternal AND tgrelid = ANY ('{users,posts,mail}'::regclass[])$$,
    'and no guard is left');

SELECT * FROM finish();
ROLLBACK;
