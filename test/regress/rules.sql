-- What a user reads when a link or a rule is refused, blocks, or goes stale.
CREATE TABLE users (id int PRIMARY KEY, sub text UNIQUE, email text, invited_by int REFERENCES users ON DELETE CASCADE);
CREATE TABLE invoices (id int PRIMARY KEY, user_id int NOT NULL REFERENCES users, paid boolean);
CREATE TABLE mail (address text, sent date);
INSERT INTO users VALUES (1, 'ann', 'ann@example.test', NULL), (2, 'bob', 'bob@example.test', 1);
INSERT INTO invoices VALUES (1, 1, false);
SELECT erasure.register_subject('users', 'sub', identity => 'retain');

-- Rules that cannot work.
SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'shred');
SELECT erasure.set_rule('subject', 'invoices', 'customer_id', 'delete');
SELECT erasure.set_rule('subject', 'mail', 'address', 'delete');
SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'detach');
SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'anonymize');
SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'retain', legal_basis => 'Tax law');
SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'delete', condition => 'true; DROP TABLE users');
SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'anonymize', 'user_id = 2 WHERE true');
SELECT erasure.link('mail', 'sent', 'users');
SELECT erasure.link('mail', 'address, sent', 'users');

-- Erasures that are blocked.
SELECT erasure.erase_subject('ann', 'a-client-chosen-key-0001');
SELECT erasure.set_rule('subject', 'users', 'invited_by', 'detach');
SELECT erasure.erase_subject('ann', 'a-client-chosen-key-0001');
SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'delete');
SELECT erasure.set_rule('subject', 'invoices', 'user_id', 'restrict', condition => 'NOT paid', name => 'unpaid');
SELECT erasure.erase_subject('ann', 'a-client-chosen-key-0001');

SELECT erasure.link('mail', 'lower(address)', 'users', 'email');
SELECT erasure.dump_config();

-- A migration that leaves a rule stale.
ALTER TABLE invoices DROP paid;
SELECT erasure.erase_subject('ann', 'a-client-chosen-key-0001');
SELECT erasure.drop_stale_rules();
SELECT erasure.erase_subject('ann', 'a-client-chosen-key-0001')->>'status' AS status;
